//! Installs each `NAMESPACE.wasm` that appears or changes in a folder.
//!
//! It polls, since mounted volumes often send no notifications. A file is read once it has looked the same twice in a
//! row; if its writer was only pausing, the part that is there fails to compile or fails its trial.

use std::{
    collections::HashMap,
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use checkgate_sync::{Code, Namespace, Result};
use tokio::io::AsyncReadExt;

use crate::{document::Document, limits, registry::Policies, sandbox::digest};

const POLL: Duration = Duration::from_millis(100);

/// A file's length and time of change.
type Look = (u64, SystemTime);

struct File {
    look: Look,
    handled: bool,
    /// It was put there while this gateway watched, so it counts even if the folder has held these bytes before.
    appeared: bool,
}

pub(crate) struct Folder {
    path: PathBuf,
    policies: Arc<Policies>,
    files: HashMap<PathBuf, File>,
}

impl Folder {
    /// Installs what is there already.
    pub async fn open(path: PathBuf, policies: Arc<Policies>) -> Result<Self> {
        let unreadable =
            |error| Code::InvalidRequest.because(format!("cannot read the policy folder {}: {error}", path.display()));
        let present = list(&path).await.map_err(unreadable)?;
        let files = present.into_iter().map(|(path, look)| (path, File { look, handled: false, appeared: false }));
        let mut folder = Self { path, policies, files: files.collect() };
        folder.poll().await;
        Ok(folder)
    }

    pub async fn watch(mut self) {
        loop {
            self.poll().await;
        }
    }

    async fn poll(&mut self) {
        tokio::time::sleep(POLL).await;
        // While the folder itself is away, its files count as unchanged.
        let Ok(present) = list(&self.path).await else { return };
        self.files.retain(|path, _| present.contains_key(path));
        for (path, look) in present {
            let Some(file) = self.files.get_mut(&path) else {
                self.files.insert(path, File { look, handled: false, appeared: true });
                continue;
            };
            if file.look != look {
                (file.look, file.handled) = (look, false);
            } else if !file.handled {
                match install(&self.policies, &path, file.appeared).await {
                    Ok(()) => (file.handled, file.appeared) = (true, false),
                    Err(error) if error.code.is_retryable() => {}
                    Err(error) => {
                        file.handled = true;
                        tracing::warn!(file = ?path, detail = ?error.detail, "a policy file was not installed");
                    }
                }
            }
        }
    }
}

async fn list(folder: &Path) -> io::Result<HashMap<PathBuf, Look>> {
    let folder = folder.to_owned();
    let look = |entry: io::Result<std::fs::DirEntry>| {
        let path = entry.ok()?.path();
        let hidden = path.file_name()?.as_encoded_bytes().starts_with(b".");
        if hidden || path.extension()? != "wasm" {
            return None;
        }
        // Follows links, which is how Kubernetes mounts a ConfigMap.
        let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
        Some((path, (metadata.len(), metadata.modified().ok()?)))
    };
    tokio::task::spawn_blocking(move || Ok(folder.read_dir()?.filter_map(look).collect())).await?
}

async fn install(policies: &Policies, path: &Path, appeared: bool) -> Result<()> {
    let namespace = Namespace::new(&path.file_stem().unwrap_or_default().to_string_lossy())?;
    let source = read(path).await.map_err(|error| Code::InvalidRequest.because(error.to_string()))?;
    let digest = digest(&source);
    if appeared || policies.read(&namespace).await?.1.file_digest.as_ref() != Some(&digest) {
        let remember = |document: &mut Document| document.file_digest = Some(digest.clone());
        policies.install_with(&namespace, &source, None, remember).await?;
        tracing::info!(%namespace, %digest, "installed a policy from the watched folder");
    }
    Ok(())
}

/// Stops just past the limit, which is enough for the module to be refused.
async fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut source = Vec::new();
    tokio::fs::File::open(path).await?.take(limits::MODULE_BYTES as u64 + 1).read_to_end(&mut source).await?;
    Ok(source)
}
