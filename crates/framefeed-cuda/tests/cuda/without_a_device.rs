//! Whatever driver this machine has, or has not.

use framefeed_core::ErrorKind;
use framefeed_cuda::Gpu;

#[test]
fn a_missing_driver_or_device_is_an_error_that_names_cuda() {
    if let Some(mut child) = crate::own_process() {
        let report = String::from_utf8(child.output().unwrap().stdout).unwrap();
        return assert!(report.contains("ok. 1 passed"), "{report}");
    }
    for ordinal in [4096, usize::MAX] {
        let error = Gpu::open(ordinal).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Device);
        assert!(error.to_string().starts_with("CUDA: "), "{error}");
    }
}
