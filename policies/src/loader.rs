//! Turns stored bytes into something that can serve, off the async threads.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use checkgate_sync::{Catalog, CatalogEntry, Code, Guard, GuardRules, Namespace, Result};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::{
    DEFAULT_MODULE,
    document::{Choice, Document},
    evaluator::Evaluator,
    sandbox::{Program, Sandbox, digest},
    serving::Serving,
};

/// More than one, so that one slow module does not hold up every other namespace's swap.
const COMPILERS: usize = 2;

pub(crate) struct Loader {
    pub default: Arc<Program>,
    sandbox: Sandbox,
    /// The programs in use, by digest.
    programs: Mutex<HashMap<String, Weak<Program>>>,
    compilers: Arc<Semaphore>,
}

impl Loader {
    pub fn new() -> Result<Self> {
        let sandbox = Sandbox::new()?;
        let default = Arc::new(sandbox.compile(DEFAULT_MODULE)?);
        Ok(Self { default, sandbox, programs: Mutex::default(), compilers: Arc::new(Semaphore::new(COMPILERS)) })
    }

    pub async fn compile(&self, source: &[u8]) -> Result<Arc<Program>> {
        let digest = digest(source);
        if let Some(program) = self.compiled(&digest) {
            return Ok(program);
        }
        let permit = self.compilers.clone().acquire_owned().await.expect("the semaphore is never closed");
        if let Some(program) = self.compiled(&digest) {
            return Ok(program);
        }
        let (sandbox, source) = (self.sandbox.clone(), source.to_vec());
        // The permit travels with the work, which goes on even if the request is dropped.
        let (program, _permit) = off_thread(move || Ok((Arc::new(sandbox.compile(&source)?), permit))).await?;
        let mut programs = self.programs.lock();
        programs.retain(|_, program| program.strong_count() > 0);
        programs.insert(digest, Arc::downgrade(&program));
        Ok(program)
    }

    pub async fn evaluator(&self, catalog: &Catalog, namespace: &Namespace, choice: &Choice) -> Result<Evaluator> {
        let program = match &choice.digest {
            None => self.default.clone(),
            Some(digest) => self.stored(catalog, namespace, digest).await?,
        };
        let (settings, namespace) = (choice.settings.clone(), namespace.clone());
        off_thread(move || Evaluator::new(program, settings, &namespace)).await
    }

    /// Fails only if the catalog is away. Whatever else is wrong, the namespace is served as by a failing policy.
    pub async fn load(&self, catalog: &Catalog, entry: &CatalogEntry) -> Result<Serving> {
        let (digest, evaluator, guard) = match Document::parse(&entry.document) {
            Ok(document) => {
                let evaluator = self.evaluator(catalog, &entry.namespace, &document.active).await;
                match guard(document.guard).await {
                    Ok(guard) => (document.active.digest, evaluator, guard),
                    Err(error) => (document.active.digest, Err(error), None),
                }
            }
            Err(error) => (None, Err(error), None),
        };
        match &evaluator {
            Err(error) if error.code.is_retryable() => return Err(error.clone()),
            Err(error) => tracing::error!(
                namespace = %entry.namespace,
                detail = ?error.detail,
                "a stored policy or guard does not load; writes go write-through until it is replaced"
            ),
            Ok(_) => {}
        }
        Ok(Serving::new(entry.revision, digest.as_deref(), evaluator, guard))
    }

    async fn stored(&self, catalog: &Catalog, namespace: &Namespace, digest: &str) -> Result<Arc<Program>> {
        if let Some(program) = self.compiled(digest) {
            return Ok(program);
        }
        let source = catalog.module(namespace, digest).await?;
        self.compile(&source.ok_or_else(|| Code::NotFound.because("the module is no longer kept"))?).await
    }

    fn compiled(&self, digest: &str) -> Option<Arc<Program>> {
        self.programs.lock().get(digest).and_then(Weak::upgrade)
    }
}

pub(crate) async fn guard(rules: Option<GuardRules>) -> Result<Option<Arc<Guard>>> {
    off_thread(move || Ok(rules.map(Guard::new).transpose()?.map(Arc::new))).await
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|error| Code::Internal.because(format!("loading a policy was cut short: {error}")))?
}
