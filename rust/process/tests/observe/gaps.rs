//! What can't be seen is named.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use edgewise_process::trace::Gap;

use crate::project;

/// `@` stands for the zero byte of an abstract name.
const SOCKETS: &str = r#"
    int use(int call(int, const struct sockaddr *, socklen_t), char *name) {
        struct sockaddr_un address = {AF_UNIX};
        strcpy(address.sun_path, name);
        if (*name == '@') address.sun_path[0] = 0;
        int end = socket(AF_UNIX, SOCK_STREAM, 0);
        return call(end, (void *)&address, 2 + strlen(name)) < 0 ? -1 : end;
    }"#;

#[test]
fn only_a_socket_of_another_process_is_a_gap() {
    let project = project!("");
    let name = project.root.display();
    let _by_path = UnixListener::bind(project.root.join("theirs")).unwrap();
    let _by_name = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name.to_string()).unwrap()).unwrap();
    project.compile(
        SOCKETS,
        &format!(
            r#"listen(OK(use(bind, "own")), 1);
               OK(use(connect, "own"));
               listen(OK(use(bind, "@{name}-own")), 1);
               OK(use(connect, "@{name}-own"));
               use(connect, "absent");
               use(connect, "@{name}-absent");
               use(bind, "theirs");
               use(bind, "@{name}");
               OK(use(connect, "theirs"));
               OK(use(connect, "theirs"));
               OK(use(connect, "@{name}"));"#
        ),
    );
    let expected = [Gap::Socket(project.root.join("theirs").into()), Gap::Socket(format!("@{name}").into())];
    assert_eq!(project.run("./program").trace.gaps, expected);
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_call_of_another_abi_is_a_gap() {
    let project = project!("");
    project.compile("", "syscall(0x40000000 | SYS_getpid);");
    assert_eq!(project.run("./program").trace.gaps, [Gap::ForeignAbi]);
}

#[test]
fn a_mount_is_a_gap() {
    let project = project!("");
    project.compile("", r#"mount("none", "absent", "tmpfs", 0, 0);"#);
    assert_eq!(project.run("./program").trace.gaps, [Gap::OtherMounts]);
}

#[test]
fn paths_are_resolved_in_a_changed_root() {
    let project = project!("mkdir jail; touch jail/file; ln -s /../file jail/link");
    project.compile(
        "",
        r#"if (chroot("jail") && (unshare(CLONE_NEWUSER) || chroot("jail"))) return 0;
                           OK(open("/link", O_RDONLY));
                           OK(mkdir("/entered", 0700));"#,
    );
    let seen = project.run("./program");
    if project.root.join("jail/entered").exists() {
        seen.expect(&["jail/link + followed", "jail/file + read", "jail/entered - written replaced"]);
    }
}
