//! A version manager's shim stays the same when the tool behind it is switched or upgraded, so the manager is asked.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::host::Host;
use crate::snapshot::{fs, probes};
use crate::system::{Stat, bytes, os_path};

/// The program that answers `which` for a shim, if this is one.
fn manager(host: &Host, shim: &Path, stat: &Stat) -> Option<PathBuf> {
    let folder = shim.parent()?;
    let name = shim.file_name()?;
    let target = fs::read_link(shim).map(|target| folder.join(target)).ok().filter(|to| to.file_name() != Some(name));
    let is_rustup = |other: Stat| other.stamp.identity == stat.stamp.identity && name != "rustup";
    match target.as_deref().and_then(Path::file_name).and_then(OsStr::to_str) {
        Some("mise") => target,
        Some("volta-shim") => Some(target?.with_file_name("volta")),
        // pyenv, rbenv, nodenv, goenv and asdf write scripts that end in `exec MANAGER exec ...`.
        _ if folder.ends_with("shims") && stat.stamp.size < 4096 => {
            let script = fs::read_to_string(shim).ok()?;
            let (manager, _) = script.lines().find_map(|line| line.strip_prefix("exec ")?.split_once(" exec "))?;
            Some(manager.trim_matches('"').into())
        }
        // Its proxies are symbolic or hard links.
        _ => Some(folder.join("rustup"))
            .filter(|rustup| host.root.stat(bytes(rustup), true).ok().flatten().is_some_and(is_rustup)),
    }
}

fn ask(host: &Host, manager: &Path, name: &OsStr, folder: &[u8]) -> Option<PathBuf> {
    probes::give_up();
    // A cached node does not inherit the variables that choose a version.
    let kept = host.variables.iter().filter(|(name, _)| !name.ends_with(b"_VERSION") && !name.ends_with(b"_TOOLCHAIN"));
    let answer = Command::new(manager)
        .args(["which".as_ref(), name])
        .current_dir(Some(host.root.join(folder)).filter(|folder| folder.is_dir()).unwrap_or(host.root.path.clone()))
        .env_clear()
        .envs(kept.map(|(name, value)| (os_path(name), os_path(value))))
        .env("RUSTUP_AUTO_INSTALL", "0")
        .stdin(Stdio::null())
        .output()
        .ok()?;
    answer.status.success().then(|| os_path(answer.stdout.trim_ascii_end()).into())
}

/// The program that `path` starts in `folder`, if it is a shim. A manager is slow, so it is asked once in a run.
pub(super) fn behind(host: &Host, path: &Path, stat: &Stat, folder: &[u8]) -> Option<(PathBuf, Stat)> {
    // What lies in the root may have come with a checkout or a bundle, and planning must not run that.
    if path.is_relative() || path.starts_with(&host.root.path) {
        return None;
    }
    let find = || ask(host, &manager(host, path, stat)?, path.file_name()?, folder);
    let real = host.shims.get(&[bytes(path), folder].join(&0), || Ok(find())).ok()??;
    Some((real.clone(), host.root.stat(bytes(&real), true).ok()??)).filter(|found| found.1.kind.is_file())
}
