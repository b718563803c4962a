//! Flat containers for millions of small things.

mod gather;
mod index;
mod queue;
mod rows;
mod sort;
mod texts;

pub use gather::Gather;
pub use index::Index;
pub use queue::MinQueue;
pub use rows::Rows;
pub use sort::sorted_positions;
pub use texts::Texts;

/// A hash map for keys that come from a graph. Nothing may depend on its order.
pub type Map<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;
/// A hash set, under the same rule as [`Map`].
pub type Set<K> = std::collections::HashSet<K, foldhash::fast::RandomState>;

/// Asks the processor to fetch `items[at]`, which is about to be read.
///
/// Large graphs are bound by memory latency; fetching ahead overlaps the waits.
#[inline(always)]
pub fn prefetch<T>(items: &[T], at: usize) {
    prefetch_address(items.as_ptr().wrapping_add(at));
}

/// Like [`prefetch`], for what lies in no slice.
#[inline(always)]
pub fn prefetch_address<T>(address: *const T) {
    // SAFETY: a prefetch is a hint. It reads nothing and never faults, whatever the address.
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{0}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}
