//! `checkgate policy new`

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, ensure};

macro_rules! guest {
    ($path:literal) => {
        include_str!(concat!("../../../../policies/guests/", $path))
    };
}

#[derive(clap::Args)]
pub struct New {
    /// The folder to make
    folder: PathBuf,
    #[arg(long, value_enum, default_value_t)]
    language: Language,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Language {
    #[default]
    Rust,
    #[value(name = "assemblyscript")]
    AssemblyScript,
}

struct Template {
    files: &'static [(&'static str, &'static str)],
    build: &'static str,
    module: &'static str,
}

/// It carries a copy of the SDK, so that it builds anywhere.
const RUST: Template = Template {
    files: &[
        ("Cargo.toml", guest!("template/standalone.toml")),
        (".cargo/config.toml", guest!(".cargo/config.toml")),
        (".gitignore", "target/\n"),
        ("src/lib.rs", guest!("template/src/lib.rs")),
        ("sdk/Cargo.toml", guest!("sdk/Cargo.toml")),
        ("sdk/src/lib.rs", guest!("sdk/src/lib.rs")),
        ("sdk/src/abi.rs", guest!("sdk/src/abi.rs")),
    ],
    build: "rustup target add wasm32-unknown-unknown\n  cargo build --release --target wasm32-unknown-unknown",
    module: "target/wasm32-unknown-unknown/release/policy.wasm",
};

const ASSEMBLYSCRIPT: Template = Template {
    files: &[
        ("package.json", guest!("assemblyscript/package.json")),
        (".gitignore", "node_modules/\npolicy.wasm\n"),
        ("policy.ts", guest!("assemblyscript/policy.ts")),
    ],
    build: "npm install\n  npm run build",
    module: "policy.wasm",
};

impl New {
    pub fn run(self) -> Result<()> {
        let folder = self.folder.display();
        let occupied = self.folder.read_dir().is_ok_and(|mut entries| entries.next().is_some());
        ensure!(!occupied, "{folder} is not empty; name a new folder");

        let Template { files, build, module } = match self.language {
            Language::Rust => RUST,
            Language::AssemblyScript => ASSEMBLYSCRIPT,
        };
        for (name, text) in files {
            let path = self.folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(&self.folder))
                .and_then(|()| fs::write(&path, text))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        println!("Made {folder}. In it, run:\n  {build}");
        println!(r#"  checkgate policy run {module} --input '{{"thread_id": "payment-17"}}'"#);
        Ok(())
    }
}
