//! Programs of every kind are seen, and work as they do unobserved.

use std::io::ErrorKind;
use std::time::Duration;

use edgewise_process::trace::Uses;
use edgewise_process::{Control, Error, Exit, Log, Secrets};

use crate::{path_of, project};

#[test]
fn a_static_program_is_seen_with_its_threads_and_children() {
    let project = project!("mkdir dir other; touch plain threaded vforked dir/at dir/how dir/handle other/moved x y");
    project.compile(
        r#"void *work(void *_) { OK(open("threaded", O_RDONLY)); }"#,
        r#"OK(open("plain", O_RDONLY));
           pthread_t thread;
           pthread_create(&thread, 0, work, 0);
           pthread_join(thread, 0);
           if (!vfork()) _exit(open("vforked", O_RDONLY) < 0);
           int dir = OK(open("dir", O_RDONLY));
           OK(openat(dir, "at", O_RDONLY));
           OK(openat(dir, "handle", O_PATH));
           struct open_how how = {.resolve = RESOLVE_IN_ROOT};
           OK(syscall(SYS_openat2, dir, "/../how", &how, sizeof how));
           OK(renameat2(AT_FDCWD, "x", AT_FDCWD, "y", RENAME_EXCHANGE));
           OK(fchdir(open("other", O_PATH)));
           OK(open("moved", O_RDONLY));"#,
    );
    project.run_command(&project.command(&["./program"])).expect(&[
        "program + executed",
        "plain + read",
        "threaded + read",
        "vforked + read",
        "dir +",
        "dir/at + read",
        "dir/handle +",
        "dir/how + read",
        "x + read written removed",
        "y + read written removed",
        "other/moved + read",
    ]);
}

#[test]
fn bad_arguments_fail_as_usual_and_io_uring_is_missing() {
    let project = project!("touch edge");
    project.compile(
        "",
        r#"char *pages = mmap(0, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
           char *end = pages + (1 << 16);
           munmap(end, 1 << 16);
           memset(pages, 'x', 1 << 16);
           OK(open(strcpy(end - 5, "edge"), O_RDONLY));
           if (open(end, O_RDONLY) != -1 || errno != EFAULT) return 2;
           if (open(pages, O_RDONLY) != -1 || errno != ENAMETOOLONG) return 3;
           if (open(end - 300, O_RDONLY) != -1 || errno != ENAMETOOLONG) return 4;
           if (openat(99, "edge", O_RDONLY) != -1 || errno != EBADF) return 5;
           if (syscall(SYS_io_uring_setup, 1, pages) != -1 || errno != ENOSYS) return 6;"#,
    );
    project.run("./program").expect(&["edge + read"]);
}

#[test]
fn interpreters_and_the_search_for_the_program_are_seen() {
    let project = project!(
        "mkdir early bin; cp /bin/sh shell; ln -s shell link
         printf '#! %s/link -e\\n' $PWD >bin/tool; chmod +x bin/tool"
    );
    let mut direct = project.command(&["tool"]);
    direct.variables.push(("PATH".into(), "early:bin".into()));
    for seen in [project.run_command(&direct), project.run("PATH=early:bin; tool")] {
        seen.expect(&["early/tool -", "bin/tool + read executed", "link + followed", "shell + executed"]);
        let mut executed = seen.trace.entries.iter().filter(|entry| entry.uses.contains(Uses::EXECUTED));
        assert!(executed.any(|entry| path_of(&entry).file_name().unwrap().as_encoded_bytes().starts_with(b"ld-")));
    }
}

#[test]
fn a_script_of_plain_words_needs_no_shell() {
    let project = project!("touch file; echo 'cat file' >bare; chmod +x bare");
    let command = |script: &str| project.command(&["/bin/sh", "-ec", script, "sh"]);
    let shell = std::fs::canonicalize("/bin/sh").unwrap();
    let bare = format!("{}/bare", project.root.display());
    let scripts = [
        ("cat file", false),
        ("set +e; export PATH=\"/none/$PATH:$PATH\"\ncat file", false),
        ("set +e; export PATH=\"${PATH}\"\ncat file", true),
        ("set +e; export PATH=\".:$PATH\"\ncat file", true),
        ("cat <file", true),
        (&bare, true),
    ];
    for (script, has_shell) in scripts {
        let seen = project.run_command(&command(script));
        seen.expect(&["file + read"]);
        assert_eq!(seen.trace.entries.iter().any(|entry| path_of(&entry) == shell), has_shell, "{script}");
    }
    let mut log = Log::new(project.root.join("log"), Secrets::new(std::iter::empty::<&[u8]>()));
    for (script, status) in [("no-such-program", 127), ("./file", 126)] {
        assert_eq!(command(script).run(&Control::default(), &mut log).unwrap().exit, Exit::Status(status));
    }
}

#[test]
fn a_relative_path_is_found_after_the_folder_has_moved() {
    let project = project!("mkdir before; touch before/file");
    let mut command = project.command(&["sh", "-ec", "mv ../before ../after; cat file"]);
    command.folder.push("before");
    project.run_command(&command).expect(&["after/file - read written replaced"]);
}

#[test]
fn a_command_starts_as_it_does_unobserved() {
    let project = project!("");
    // Only the ordinary signals: the C library's `posix_spawn` has its own way with those that it reserves.
    let script = "{ env | grep -v ^EDGEWISE_RUNS= | sort; ls /proc/self/fd; readlink /proc/self/fd/0
                    grep -E '^Sig(Blk|Ign)' /proc/self/status | grep -o '.......$'; } >$0
                  test $(cut -d' ' -f5 /proc/$$/stat) = $$";
    let mut log = Log::new(project.root.join("log"), Secrets::new(std::iter::empty::<&[u8]>()));
    for observes in [true, false] {
        let mut command = project.command(&["sh", "-ec", script, &observes.to_string()]);
        command.observes = observes;
        command.inherits = false;
        command.variables = vec![("TWICE".into(), "1".into()), ("TWICE".into(), "2".into())];
        let outcome = command.run(&Control::default(), &mut log).unwrap();
        assert_eq!((outcome.exit, outcome.trace.is_some()), (Exit::Status(0), observes));
        command.arguments = vec!["./absent".into()];
        let failure = command.run(&Control::default(), &mut log);
        assert!(matches!(failure, Err(Error::Process(error)) if error.kind() == ErrorKind::NotFound));
    }
    let read = |name| std::fs::read_to_string(project.root.join(name)).unwrap();
    assert_eq!(read("true"), read("false"));
}

#[test]
fn a_stopped_command_can_still_use_files_to_clean_up() {
    let project = project!("");
    let script = "trap 'echo >cleaned; exit' TERM; echo >ready; while :; do test -e busy; done";
    let control = Control::default();
    let mut log = Log::new(project.root.join("log"), Secrets::new(std::iter::empty::<&[u8]>()));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !project.root.join("ready").exists() {
                std::thread::sleep(Duration::from_millis(5));
            }
            control.stop(Duration::from_secs(60));
        });
        assert_eq!(project.command(&["sh", "-c", script]).run(&control, &mut log).unwrap().exit, Exit::Stopped);
    });
    assert!(project.root.join("cleaned").exists());
}

#[test]
fn signals_with_a_restarting_handler_give_no_error() {
    let project = project!("touch file");
    project.compile(
        "volatile int count; void tick(int _) { count++; }",
        r#"signal(SIGALRM, tick);
           setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, 0);
           while (count < 1000) close(OK(open("file", O_RDONLY)));"#,
    );
    project.run("./program").expect(&["file + read"]);
}

#[test]
fn the_end_of_a_job_gives_the_shell_no_error() {
    let project = project!("touch file");
    project.run(
        "(while kill -CHLD $$; do :; done) & trap 'kill $!' EXIT
         i=0; while [ $((i += 1)) -lt 3000 ]; do test -e file; done",
    );
}

#[test]
fn a_call_that_a_signal_cut_short_is_reported() {
    let project = project!("touch file");
    assert!(!project.run_command(&project.command(&["cat", "file"])).trace.was_interrupted);
    project.compile(
        "volatile int count; void tick(int _) { count++; }",
        r#"sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick}, 0);
           setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, 0);
           int has_failed = 0;
           while (count < 5000 && !has_failed) has_failed = access("file", F_OK);
           signal(SIGALRM, SIG_IGN);
           if (has_failed) OK(creat("failed", 0600));"#,
    );
    let seen = project.run("./program");
    assert!(seen.trace.was_interrupted || seen.find("failed").is_none());
}

#[test]
fn a_command_runs_unobserved_if_the_filter_is_refused_after_all() {
    let project = project!("");
    let instruction = |code: u32, k, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut sandbox = [
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JEQ, libc::SYS_seccomp as u32, 1),
        instruction(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0),
        instruction(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let run = move || {
        let program = libc::sock_fprog { len: 4, filter: sandbox.as_mut_ptr() };
        rustix::thread::set_no_new_privs(true).unwrap();
        // SAFETY: the kernel reads the program, which binds only this thread.
        assert_eq!(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, &program) }, 0);
        let mut log = Log::new(project.root.join("log"), Secrets::new(std::iter::empty::<&[u8]>()));
        let outcome = project.command(&["touch", "made"]).run(&Control::default(), &mut log).unwrap();
        assert_eq!((outcome.exit, outcome.trace), (Exit::Status(0), None));
        assert!(project.root.join("made").exists());
    };
    std::thread::spawn(run).join().unwrap();
}
