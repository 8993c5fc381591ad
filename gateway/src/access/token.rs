//! The secrets, and the JSON Web Tokens that they sign.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::ensure;
use checkgate_sync::{Code, Error, Namespace, Result, ThreadId};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation, errors::ErrorKind};
use serde::{Deserialize, Deserializer, Serialize};
use subtle::ConstantTimeEq;

use super::{Grant, Rights};

const SECRET_CHARACTERS: usize = 32;
const EVERY_NAMESPACE: &str = "*";

/// The current secret, then the one being retired.
pub struct Secrets {
    secrets: Vec<(String, DecodingKey)>,
    validation: Validation,
}

#[derive(Serialize, Deserialize)]
struct Claims {
    namespace: String,
    /// A token without it covers every thread, so the usual other spellings and a null must not pass for absence.
    #[serde(default, alias = "thread_id", alias = "threadId", alias = "threads", deserialize_with = "not_null")]
    #[serde(skip_serializing_if = "Option::is_none")]
    thread: Option<ThreadId>,
    rights: Rights,
    exp: serde_json::Number,
}

fn not_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<ThreadId>, D::Error> {
    ThreadId::deserialize(deserializer).map(Some)
}

fn refused(reason: impl std::fmt::Display) -> Error {
    Code::Unauthorized.because(format!("the token {reason}"))
}

impl Secrets {
    pub fn new(current: &str, previous: Option<&str>) -> anyhow::Result<Self> {
        let mut secrets = Vec::new();
        for (flag, secret) in [("--secret", Some(current)), ("--previous-secret", previous)] {
            // A secret read from a file often ends in a line break, which no header can carry.
            let Some(secret) = secret.map(str::trim) else { continue };
            ensure!(
                secret.len() >= SECRET_CHARACTERS && secret.bytes().all(|byte| matches!(byte, b' '..=b'~')),
                "{flag} must be {SECRET_CHARACTERS} or more ASCII characters; make one with `openssl rand -hex 32`"
            );
            secrets.push((secret.to_owned(), DecodingKey::from_secret(secret.as_bytes())));
        }
        let mut validation = Validation::new(Algorithm::HS256);
        validation.set_audience(&["checkgate"]);
        validation.validate_nbf = true;
        // The library's leeway for clocks suits `nbf`; `verify` holds `exp` to the instant.
        validation.validate_exp = false;
        Ok(Self { secrets, validation })
    }

    pub fn is_secret(&self, token: &str) -> bool {
        self.secrets.iter().any(|(secret, _)| secret.as_bytes().ct_eq(token.as_bytes()).into())
    }

    pub fn sign(
        &self,
        namespace: Option<Namespace>,
        thread: Option<ThreadId>,
        rights: Rights,
        life: Duration,
    ) -> String {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let claims = Claims {
            namespace: namespace.as_ref().map_or(EVERY_NAMESPACE, Namespace::as_str).to_owned(),
            thread,
            rights,
            exp: (now.saturating_add(life).as_secs_f64().ceil() as u64).into(),
        };
        let key = EncodingKey::from_secret(self.secrets[0].0.as_bytes());
        jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &key).expect("HS256 signs any claims")
    }

    pub fn verify(&self, token: &str) -> Result<Grant> {
        let claims = self.claims(token)?;
        let namespace = (claims.namespace != EVERY_NAMESPACE).then(|| Namespace::new(&claims.namespace));
        let namespace = namespace.transpose().map_err(|error| refused(format!("names no namespace: {error}")))?;
        // A year past 9999 is a time in milliseconds, and would make a token that never expires.
        let seconds = claims.exp.as_f64().filter(|seconds| (0.0..253_402_300_800.0).contains(seconds));
        let seconds = seconds.ok_or_else(|| refused("must give exp in seconds since 1970"))?;
        let expires = UNIX_EPOCH + Duration::from_secs_f64(seconds);
        if expires <= SystemTime::now() {
            return Err(refused("has expired; get a new one"));
        }
        Ok(Grant { namespace, thread: claims.thread, rights: claims.rights, expires: Some(expires) })
    }

    fn claims(&self, token: &str) -> Result<Claims> {
        if jsonwebtoken::decode_header(token).is_err() {
            return Err(refused("is neither this gateway's secret nor a JWT"));
        }
        for (_, key) in &self.secrets {
            let error = match jsonwebtoken::decode(token, key, &self.validation) {
                Ok(decoded) => return Ok(decoded.claims),
                Err(error) => error,
            };
            return Err(match error.kind() {
                ErrorKind::InvalidSignature => continue,
                ErrorKind::InvalidAlgorithm => refused("must be signed with HS256"),
                ErrorKind::InvalidAudience => refused("has an aud other than checkgate"),
                ErrorKind::ImmatureSignature => refused("is not valid yet"),
                _ => refused(format!("must claim namespace, rights and exp, and may claim thread ({error})")),
            });
        }
        Err(refused("was not signed with this gateway's secret"))
    }
}
