//! Which paths a trace has, and with which uses.

use std::os::unix::fs::MetadataExt;

use edgewise_process::Trace;
use edgewise_process::trace::Kind;

use crate::{path_of, project};

#[test]
fn reading_examining_and_listing_differ() {
    let project = project!("mkdir listed entered; touch read examined listed/b listed/a");
    let seen = project.run("cat read; test -f examined; ls listed; touch listed/late; ls listed; cd entered");
    seen.expect(&["read + read", "examined +", "listed + listed", "listed/a", "entered +"]);
    assert_eq!(Vec::from_iter(seen.find("listed").unwrap().names.unwrap().iter()), [b"a", b"b"]);
}

#[test]
fn a_lookup_that_fails_names_what_would_change_that() {
    let project = project!("touch file; ln -s nowhere dangling; ln -s loop loop");
    let seen = project.run("cat no/such/file file/below dangling loop gone/../file || true");
    seen.expect(&["no", "no/such/file -", "file +", "dangling + followed", "nowhere -", "loop + followed", "gone -"]);
}

#[test]
fn links_and_dots_are_resolved_as_the_kernel_does() {
    let project =
        project!("mkdir -p a/b; touch a/x x; ln -s a/b short; ln -s $PWD/short far; ln -s x own; ln -s x told");
    let seen = project.run("cat far/.././x; test -L own; readlink told");
    seen.expect(&["far + followed", "short + followed", "a/b +", "a/x + read", "x", "own +", "told + followed"]);
}

#[test]
fn a_link_or_folder_that_is_swapped_is_looked_at_again() {
    let project = project!("mkdir -p one two dir/sub; touch one/f two/f two/g dir/sub/f; ln -s one link");
    let seen = project.run(
        "cat link/f; ln -sfn two link; cat link/f
         cat dir/sub/f; mv dir old; mkdir dir; ln -s ../two dir/sub; cat dir/sub/g",
    );
    seen.expect(&["one/f + read", "two/f + read", "two/g + read"]);
}

#[test]
fn replaced_means_that_the_old_content_was_not_used() {
    let project =
        project!("for name in emptied edited appended unlinked onto source chmodded; do echo old >$name; done");
    let seen = project.run(
        "test -f emptied; echo >emptied; cat emptied edited; echo >edited; echo >>appended; echo >new
         rm unlinked; mv source onto; chmod +x chmodded; mkdir made; mkdir -p made; ln -s x link; rm -f never",
    );
    seen.expect(&[
        "emptied + read written replaced",
        "edited + read written",
        "appended + written",
        "new - written replaced",
        "unlinked + removed replaced",
        "source + read removed",
        "onto + written replaced",
        "chmodded + written",
        "made - written replaced",
        "link - written replaced",
        "never -",
    ]);
}

#[test]
fn a_replacement_that_failed_does_not_hide_a_read() {
    let project = project!("mkdir full; touch full/f kept");
    let seen = project.run("rmdir full || ls full; (set -C; echo >kept) || cat kept");
    seen.expect(&["full + listed removed", "kept + read"]);
}

#[test]
fn a_renamed_folder_takes_its_files_along() {
    let project = project!("mkdir -p from/sub; touch from/sub/f");
    let seen = project.run("mv from to; cat to/sub/f");
    seen.expect(&["from + listed removed", "from/sub/f + read removed", "to/sub/f - read written replaced"]);
}

#[test]
fn descriptors_are_followed_out_of_proc_and_dev() {
    let project = project!("mkdir dir; touch a b dir/c d");
    let seen = project.run(
        "exec 3>>a 4>>b 5<dir; cat /proc/self/fd/3 /dev/fd/4 /dev/fd/5/c /proc/self/cwd/d /proc/self/stat /dev/null
         echo | cat /dev/stdin; ls /sys /proc/self/fd >/dev/null",
    );
    seen.expect(&["a + read written", "b + read written", "dir/c + read", "d + read"]);
    let is_pseudo = |path: &std::path::Path| ["/proc", "/sys", "/dev"].iter().any(|top| path.starts_with(top));
    assert!(!seen.trace.entries.iter().any(|entry| is_pseudo(&path_of(&entry))));
}

#[test]
fn an_entry_has_the_state_from_before_the_call() {
    let project = project!("echo before >file; chmod 640 file");
    let metadata = project.root.join("file").metadata().unwrap();
    let before = project.run("echo >file; cat file").find("file").unwrap().before.unwrap();
    assert_eq!((before.kind, before.mode, before.size, before.inode), (Kind::File, 0o640, 7, metadata.ino()));
    assert_eq!(before.ctime_ns, metadata.ctime() * 1_000_000_000 + metadata.ctime_nsec());
}

#[test]
fn a_trace_keeps_its_order_and_odd_names_as_bytes() {
    let project = project!("touch z a \"$(printf 'odd\\377')\"");
    let seen = project.run("cat z a z odd*");
    let paths: Vec<_> = seen.trace.entries.iter().map(|entry| path_of(&entry)).collect();
    let read = paths.iter().filter_map(|path| path.strip_prefix(&project.root).ok());
    let read: Vec<_> = read.map(|path| path.as_os_str().as_encoded_bytes()).collect();
    assert!(read.ends_with(&[b"z", b"a", b"odd\xff"]), "{read:?}");
    let bytes = seen.trace.to_bytes();
    assert_eq!(Trace::from_bytes(&bytes).unwrap(), seen.trace);
    assert!(Trace::from_bytes(&bytes[..bytes.len() / 2]).is_err());
}
