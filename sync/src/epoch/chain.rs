//! Picks a thread's true chain from the commits that gateways handed over.

use std::{cmp::Reverse, collections::HashMap};

use crate::model::commit::Head;

pub struct Link<T> {
    pub head: Head,
    pub previous: u64,
    pub acknowledged: bool,
    pub commit: T,
}

/// The chain from `start` through the last acknowledged commit, and on as far as it goes: a commit whose outcome its
/// gateway never learnt may have been read. Also counts the acknowledged commits that cannot be reached.
pub fn true_chain<T>(start: Head, mut links: Vec<Link<T>>) -> (Vec<T>, usize) {
    // A rival of SQL's last commit stays, to be counted.
    links.retain(|link| link.head.number >= start.number && link.head != start);
    let mut stranded = links.iter().filter(|link| link.acknowledged).count();
    links.sort_unstable_by_key(|link| Reverse((link.head.number, link.head.id)));

    // For each commit's id, its best successor: by the last acknowledged number that it leads to, then the last number.
    let mut best: HashMap<u64, ((u64, u64), Link<T>)> = HashMap::new();
    for link in links {
        let own = (if link.acknowledged { link.head.number } else { 0 }, link.head.number);
        let reach = best.get(&link.head.id).map_or(own, |(reach, _)| (reach.0.max(own.0), reach.1));
        if best.get(&link.previous).is_none_or(|(rival, _)| *rival < reach) {
            best.insert(link.previous, (reach, link));
        }
    }
    let (mut chain, mut at) = (Vec::new(), start.id);
    while let Some((_, link)) = best.remove(&at) {
        stranded -= usize::from(link.acknowledged);
        at = link.head.id;
        chain.push(link.commit);
    }
    (chain, stranded)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pick(links: &[(u64, u64, u64, bool)]) -> (Vec<u64>, usize) {
        let links = links.iter().map(|&(number, id, previous, acknowledged)| Link {
            head: Head { number, id },
            previous,
            acknowledged,
            commit: id,
        });
        true_chain(Head { number: 1, id: 10 }, links.collect())
    }

    #[test]
    fn an_acknowledged_commit_vouches_for_those_before_it() {
        let links = [(1, 10, 0, true), (2, 20, 10, false), (3, 30, 20, true), (2, 21, 10, false), (3, 31, 21, false)];
        assert_eq!(pick(&[&links[..], &[(4, 41, 31, false)]].concat()), (vec![20, 30], 0));
    }

    #[test]
    fn commits_after_a_lost_one_are_counted_and_left() {
        assert_eq!(pick(&[(2, 20, 10, true), (4, 40, 30, true)]), (vec![20], 1));
        assert_eq!(pick(&[(1, 11, 0, true)]), (vec![], 1));
    }
}
