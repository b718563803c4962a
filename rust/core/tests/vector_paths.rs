//! BLAKE3 quietly falls back to slower code when its assembly is not built in.

#[test]
fn blake3_uses_the_widest_vectors_that_the_processor_has() {
    #[cfg(target_arch = "x86_64")]
    let lanes = if is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vl") {
        16
    } else if is_x86_feature_detected!("avx2") {
        8
    } else {
        4
    };
    #[cfg(not(target_arch = "x86_64"))]
    let lanes = if cfg!(target_arch = "aarch64") { 4 } else { 1 };
    assert_eq!(blake3::platform::Platform::detect().simd_degree(), lanes);
}
