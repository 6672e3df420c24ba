//! The policy that a user starts with.

use std::{collections::BTreeSet, path::PathBuf};

use clap::ValueEnum;

use super::{
    Edit, Service,
    edit::target_of,
    places::{self, host_folder},
    settings_file,
};
use crate::{bridge::hook::Host, policy::write::literal_glob};

/// Plans the policy, unless there is one. It protects every host's settings, so that one can be set up later.
pub fn new_policy(path: PathBuf) -> anyhow::Result<Edit> {
    let mut policy = Edit::of(path, "write a policy on preset:developer")?;
    let (service, home) = (Service::HERE.file()?, places::home()?);
    let mut files = vec![places::own_path()?.into(), service.clone()];
    files.extend(Host::value_variants().iter().map(|host| settings_file(*host)).collect::<Result<Vec<_>, _>>()?);
    files.extend([host_folder(Host::Codex)?.join("config.toml"), host_folder(Host::Copilot)?.join("settings.json")]);
    let glob = |path: &PathBuf| match path.strip_prefix(&home) {
        Ok(inside) => format!("~/{}", literal_glob(&inside.to_string_lossy())),
        Err(_) => literal_glob(&path.to_string_lossy()),
    };
    let real = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| target_of(path));
    let mut globs: BTreeSet<_> = files.iter().flat_map(|path| [glob(path), glob(&real(path))]).collect();
    if matches!(Service::HERE, Service::Systemd) {
        // A drop-in overrides the unit, and a link starts it at login.
        let folder = glob(&service.with_file_name(""));
        globs.insert(format!("{}/{{askfirst.service.d/**,*.wants/askfirst.service}}", folder.trim_end_matches('/')));
    }
    let list: String = globs.iter().map(|glob| format!("  {},\n", toml_edit::Value::from(glob))).collect();
    policy.after.get_or_insert_with(|| include_str!("../../config/setup.toml").replace("FILES", &list));
    Ok(policy)
}
