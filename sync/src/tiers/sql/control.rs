//! The row that says how the gateways serve, and the beats that say which of them are alive.

use std::{collections::HashMap, sync::atomic::Ordering::Relaxed};

use super::{Access, Sql, WAIT_FOR_LOCKS};
use crate::{
    epoch::control::{Amendment, Control, Era, Phase},
    tiers::Tiered,
};

impl Sql {
    /// The epoch's state, and each member's count of beats.
    pub async fn control(&self) -> Tiered<(Control, HashMap<u64, u64>)> {
        let mut tx = self.begin(Access::Coordinate).await?;
        let rows = tx.script("SELECT document FROM @control; SELECT member, count FROM @beats").await?;
        tx.commit().await?;
        let beats = rows[1..].iter().map(|row| Ok((row.number(0)?, row.number(1)?))).collect::<Tiered<_>>()?;
        Ok((Control::from_json(rows[0].text(0)?)?, beats))
    }

    /// False if the era has passed or the amendment no longer fits.
    pub async fn amend(&self, era: Era, amendment: &Amendment) -> Tiered<bool> {
        let mut tx = self.begin(Access::Coordinate).await?;
        // This waits for every write of the old era, and later ones see the new era.
        let fence = format!("{WAIT_FOR_LOCKS} SELECT pg_advisory_xact_lock({});", self.fence_lock);
        let fence = if amendment.changes_era() { &fence } else { "" };
        let rows = tx.script(&format!("{fence} SELECT document FROM @control FOR UPDATE")).await?;
        let Some(control) = Control::from_json(rows[rows.len() - 1].text(0)?)?.amended(era, amendment) else {
            tx.commit().await?;
            return Ok(false);
        };
        let members: String = control.members.keys().map(|member| format!(",{}", *member as i64)).collect();
        let inbox =
            if control.era.phase == Phase::Direct && amendment.changes_era() { "DELETE FROM @inbox" } else { "" };
        tx.script(&format!("DELETE FROM @beats WHERE member NOT IN (0{members}); {inbox}")).await?;
        let document = control.to_json();
        let params = [control.era.epoch.into(), (control.era.phase as u64).into(), document.as_str().into()];
        tx.finish("UPDATE @control SET epoch = $1, phase = $2, document = $3", &params).await?;
        Ok(true)
    }

    /// Beats for a member, if one is given, counts the dead letters, and gives the catalog's revision.
    pub async fn pulse(&self, member: Option<u64>) -> Tiered<u64> {
        let beat = member.map_or(String::new(), |member| {
            format!(
                "SET LOCAL synchronous_commit = off;
                 INSERT INTO @beats AS b VALUES ({}, 1) ON CONFLICT (member) DO UPDATE SET count = b.count + 1;",
                member as i64
            )
        });
        let mut tx = self.begin(if self.is_shared() { Access::Coordinate } else { Access::Read(None) }).await?;
        let read = "SELECT catalog_revision, (SELECT count(*) FROM @threads WHERE parked = 1) FROM @control";
        let rows = tx.script(&format!("{beat} {read}")).await?;
        tx.commit().await?;
        self.dead_letters.store(rows[0].number(1)?, Relaxed);
        rows[0].number(0)
    }
}
