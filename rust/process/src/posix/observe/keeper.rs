//! The keeper: a small process that lets calls go on when nobody observes them any more.
//!
//! A filter can't be removed, and its calls fail with ENOSYS once its listener is closed. So the keeper holds a copy of
//! each listener. It answers one when its command has ended, and all when this process has ended, even by `kill -9`.
//! It ends when this process and the last filtered one have.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, IntoRawFd, OwnedFd, RawFd};
use std::sync::{Arc, Mutex};
use std::{fs, ptr};

use libc::seccomp_notif;
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::io::{Errno, Result, retry_on_intr};
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous};
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, SocketFlags, SocketType, recvmsg, sendmsg, socketpair,
};
use rustix::process::{Pid, PidfdFlags, Resource, Rlimit, getpid, getrlimit, pidfd_open, setrlimit};

use super::launch;
use super::listener::{self, Listener};
use crate::posix::lock;

static CURRENT: Mutex<Option<Arc<Keeper>>> = Mutex::new(None);

/// The most listeners whose calls the keeper can take over halfway.
const SLOTS: usize = 1 << 14;
/// The keeper gives up this many of the largest mappings that it inherits.
const SHED_MAPPINGS: usize = 512;
/// A smaller private mapping may be a library's variables.
const LARGE_MAPPING: usize = 256 << 10;

pub struct Keeper {
    /// A fork of this process needs a keeper of its own.
    owner: Pid,
    socket: OwnedFd,
    slots: Slots,
}

/// Memory shared with the keeper, with a notice for each listener, by the number of its descriptor. The kernel hands
/// out a call only once, so the keeper finds here what this process had received and not answered when it was killed.
#[derive(Clone, Copy)]
struct Slots(*mut seccomp_notif);

// SAFETY: the mapping is never removed, and only the owner of a descriptor uses its slot.
unsafe impl Send for Slots {}
unsafe impl Sync for Slots {}

/// A listener of which the keeper has a copy. When it is dropped, the keeper answers it.
pub struct Kept {
    pub listener: Listener,
    keeper: Arc<Keeper>,
}

impl Keeper {
    pub fn get() -> io::Result<Arc<Self>> {
        let mut current = lock(&CURRENT);
        match &*current {
            Some(keeper) if keeper.owner == getpid() => Ok(keeper.clone()),
            _ => Ok(current.insert(Arc::new(Self::start()?)).clone()),
        }
    }

    pub fn keep(self: Arc<Self>, listener: Listener) -> Kept {
        let keeper = self.send_or_restart(&listener, EventFlags::empty());
        Kept { listener, keeper }
    }

    /// Returns the keeper that has the listener, which is a new one if somebody has killed this one.
    fn send_or_restart(self: Arc<Self>, listener: &Listener, events: EventFlags) -> Arc<Self> {
        if !matches!(self.send(listener, events), Err(Errno::PIPE | Errno::CONNRESET)) {
            return self;
        }
        lock(&CURRENT).take_if(|current| Arc::ptr_eq(current, &self));
        let keeper = Self::get().unwrap_or(self);
        let _ = keeper.send(listener, events);
        keeper
    }

    /// The message holds the events for the keeper to wait for, and the listener's slot.
    fn send(&self, listener: &Listener, events: EventFlags) -> Result<usize> {
        let descriptors = [listener.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        attached.push(SendAncillaryMessage::ScmRights(&descriptors));
        let events = events.bits().to_ne_bytes();
        let slot = listener.as_fd().as_raw_fd().to_ne_bytes();
        let message = [IoSlice::new(&events), IoSlice::new(&slot)];
        retry_on_intr(|| sendmsg(&self.socket, &message, &mut attached, SendFlags::NOSIGNAL))
    }

    fn start() -> io::Result<Self> {
        let owner = getpid();
        let (socket, keepers_end) = socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        let owners_end = pidfd_open(owner, PidfdFlags::empty())?;
        let size = SLOTS * size_of::<seccomp_notif>();
        // SAFETY: makes a new mapping.
        let slots = unsafe { mmap_anonymous(ptr::null_mut(), size, READ_WRITE, MapFlags::SHARED)? };
        let slots = Slots(slots.cast());
        let needless = needless_mappings(slots)?;
        // The child in between ends at once, so the keeper is no child of this process.
        let between = launch::in_child(|_| {
            // SAFETY: this is `fork` without the C library's handlers. The keeper makes only system calls, and never
            // returns. Its signals stay blocked.
            unsafe {
                if launch::checked(libc::syscall(libc::SYS_clone, libc::SIGCHLD as libc::c_long, 0, 0, 0, 0))? == 0 {
                    detach([keepers_end.as_raw_fd(), owners_end.as_raw_fd()], &needless);
                    let _ = serve(keepers_end.as_fd(), owners_end.as_fd(), slots);
                    libc::_exit(0);
                }
            }
            Ok(())
        })?;
        launch::reap(between);
        Ok(Self { owner, socket, slots })
    }
}

impl Kept {
    /// The next call, once the listener is readable.
    pub fn receive(&mut self) -> Option<seccomp_notif> {
        let mut spare = listener::blank_notice();
        let slot = self.listener.as_fd().as_raw_fd() as usize;
        // SAFETY: the slot is in the mapping, and belongs to this listener.
        let notice = if slot < SLOTS { unsafe { &mut *self.keeper.slots.0.add(slot) } } else { &mut spare };
        listener::receive(self.listener.as_fd(), notice).then_some(*notice)
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        if !self.listener.is_unused() {
            self.keeper.clone().send_or_restart(&self.listener, EventFlags::IN);
        }
    }
}

const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

/// The heaps, other threads' stacks and shared files of this process. It is an array, since the heap is among them.
fn needless_mappings(slots: Slots) -> io::Result<[Range<usize>; SHED_MAPPINGS]> {
    let maps = fs::read("/proc/self/maps")?;
    // SAFETY: takes nothing.
    let thread_variables = unsafe { libc::__errno_location() };
    let needed = [slots.0.addr(), (&raw const maps).addr(), thread_variables.addr()];
    let mut needless: Vec<_> = String::from_utf8_lossy(&maps).lines().filter_map(data_mapping).collect();
    needless.retain(|range| !needed.iter().any(|address| range.contains(address)));
    needless.sort_by_key(Range::len);
    Ok(std::array::from_fn(|_| needless.pop().unwrap_or_default()))
}

/// The addresses in a line of proc_pid_maps(5), if it is shared or a large one without a file.
fn data_mapping(line: &str) -> Option<Range<usize>> {
    let mut fields = line.split_ascii_whitespace();
    let (start, end) = fields.next()?.split_once('-')?;
    let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
    let is_shared = fields.next()?.ends_with('s');
    let is_heap = fields.nth(3).is_none_or(|name| name == "[heap]" || name.starts_with("[anon:"));
    (is_shared || (is_heap && range.len() >= LARGE_MAPPING)).then_some(range)
}

/// Gives up the descriptors, session, folder and memory that the keeper has inherited.
///
/// # Safety
/// Nothing may use the other descriptors or the `needless` memory afterwards.
unsafe fn detach(mut kept: [RawFd; 2], needless: &[Range<usize>]) {
    kept.sort_unstable();
    let mut first = 0;
    for next in [kept[0], kept[1], RawFd::MAX] {
        if first < next {
            // SAFETY: the caller's promise.
            unsafe { libc::syscall(libc::SYS_close_range, first, next - 1, 0) };
        }
        first = next.saturating_add(1);
    }
    let _ = rustix::process::setsid();
    let _ = rustix::process::chdir(c"/");
    let _ = rustix::thread::set_name(c"edgewise-keeper");
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    let flags = MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE;
    for range in needless.iter().filter(|range| !range.is_empty()) {
        // SAFETY: the caller's promise.
        let _ = unsafe { mmap_anonymous(range.start as *mut _, range.len(), ProtFlags::READ, flags) };
    }
}

/// The keeper's life. It must not allocate.
fn serve(socket: BorrowedFd, owners_end: BorrowedFd, slots: Slots) -> Result<()> {
    let mut held = Held { epoll: epoll::create(epoll::CreateFlags::empty())?, count: 0, last: 0, last_slot: 0 };
    held.watch(socket, EventFlags::IN)?;
    held.watch(owners_end, EventFlags::IN)?;
    let mut has_owner = true;
    while has_owner || held.count > 0 {
        // One event at a time: a listener may be here twice, and a second `receive` of one call would block.
        let mut space = [MaybeUninit::uninit()];
        let Ok((&mut [event], _)) = epoll::wait(&held.epoll, &mut space, None) else { continue };
        let flags = event.flags;
        let number = event.data.u64() as RawFd;
        if number == socket.as_raw_fd() || number == owners_end.as_raw_fd() {
            while held.take_from(socket) {}
            if number == owners_end.as_raw_fd() || flags.contains(EventFlags::HUP) {
                has_owner = false;
                epoll::delete(&held.epoll, socket)?;
                epoll::delete(&held.epoll, owners_end)?;
                held.take_over(slots);
            }
        } else {
            held.handle(number, flags);
        }
    }
    Ok(())
}

/// The keeper's listeners. Only the kernel lists them.
struct Held {
    epoll: OwnedFd,
    count: usize,
    /// The highest descriptor and the highest slot so far.
    last: RawFd,
    last_slot: usize,
}

impl Held {
    fn watch(&self, descriptor: BorrowedFd, events: EventFlags) -> Result<()> {
        epoll::add(&self.epoll, descriptor, EventData::new_u64(descriptor.as_raw_fd() as u64), events)
    }

    /// Returns false if no message was waiting.
    fn take_from(&mut self, socket: BorrowedFd) -> bool {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut attached = RecvAncillaryBuffer::new(&mut space);
        let mut events = [0; 4];
        let mut slot = [0; 4];
        let mut message = [IoSliceMut::new(&mut events), IoSliceMut::new(&mut slot)];
        if !recvmsg(socket, &mut message, &mut attached, RecvFlags::DONTWAIT).is_ok_and(|got| got.bytes > 0) {
            return false;
        }
        if let Some(RecvAncillaryMessage::ScmRights(mut descriptors)) = attached.drain().next()
            && let Some(listener) = descriptors.next()
            && self.watch(listener.as_fd(), EventFlags::from_bits_retain(u32::from_ne_bytes(events))).is_ok()
        {
            self.count += 1;
            self.last = self.last.max(listener.into_raw_fd());
            self.last_slot = self.last_slot.max(u32::from_ne_bytes(slot) as usize).min(SLOTS - 1);
        }
        true
    }

    fn handle(&mut self, number: RawFd, events: EventFlags) {
        // SAFETY: a listener is open while it is watched.
        let descriptor = unsafe { BorrowedFd::borrow_raw(number) };
        let mut notice = listener::blank_notice();
        if events.contains(EventFlags::HUP) {
            let _ = epoll::delete(&self.epoll, descriptor);
            // SAFETY: nothing else refers to it.
            unsafe { rustix::io::close(number) };
            self.count -= 1;
        } else if events.contains(EventFlags::IN) && listener::receive(descriptor, &mut notice) {
            listener::resume(descriptor, notice.id);
        }
    }

    /// From now on answers all listeners, and first the calls that the owner left waiting.
    fn take_over(&self, slots: Slots) {
        for number in 0..=self.last {
            // SAFETY: `modify` fails for any number but a listener's.
            let descriptor = unsafe { BorrowedFd::borrow_raw(number) };
            if epoll::modify(&self.epoll, descriptor, EventData::new_u64(number as u64), EventFlags::IN).is_ok() {
                for slot in 0..=self.last_slot {
                    // SAFETY: the slot is in the mapping. A listener rejects the id of another's call.
                    listener::resume(descriptor, unsafe { (*slots.0.add(slot)).id });
                }
            }
        }
    }
}
