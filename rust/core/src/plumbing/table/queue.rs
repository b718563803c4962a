/// A set of small integers that gives up its smallest in a few steps: a tree of 64-bit words.
#[derive(Clone, Debug)]
pub struct MinQueue {
    /// The members' own bits first, then one bit for each word of the level before.
    levels: Vec<Vec<u64>>,
}

impl MinQueue {
    /// An empty queue for members below `size`.
    pub fn new(mut size: usize) -> Self {
        let mut levels = Vec::new();
        loop {
            size = size.div_ceil(64).max(1);
            levels.push(vec![0; size]);
            if size == 1 {
                return Self { levels };
            }
        }
    }

    #[inline]
    pub fn insert(&mut self, member: u32) {
        let mut at = member as usize;
        for level in &mut self.levels {
            level[at / 64] |= 1 << (at % 64);
            at /= 64;
        }
    }

    #[inline]
    pub fn pop(&mut self) -> Option<u32> {
        let mut smallest = 0;
        for level in self.levels.iter().rev() {
            let word = level[smallest];
            if word == 0 {
                return None;
            }
            smallest = smallest * 64 + word.trailing_zeros() as usize;
        }
        let mut at = smallest;
        for level in &mut self.levels {
            level[at / 64] &= !(1 << (at % 64));
            at /= 64;
            if level[at] != 0 {
                break;
            }
        }
        Some(smallest as u32)
    }
}
