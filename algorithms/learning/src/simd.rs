//! Runtime dispatch of SIMD instructions.

/// Runs `operation` with the widest SIMD instructions of the processor. Only inlined code benefits, so mark the
/// closure and what it calls `#[inline(always)]`. Results do not change, since no operation is reordered.
pub fn run_vectorized<T>(operation: impl FnMut() -> T) -> T {
    // `Arch::dispatch` calls a plain closure through a shim that is not inlined.
    struct SimdTask<F>(F);
    impl<T, F: FnMut() -> T> pulp::WithSimd for SimdTask<F> {
        type Output = T;
        #[inline(always)]
        fn with_simd<S: pulp::Simd>(mut self, _: S) -> T {
            (self.0)()
        }
    }
    pulp::Arch::new().dispatch(SimdTask(operation))
}
