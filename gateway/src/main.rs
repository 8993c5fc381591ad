use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    decline_huge_pages();
    tokio::runtime::Runtime::new().expect("the system can start threads").block_on(checkgate::cli::run())
}

/// A connection leaves most of its buffers untouched. Huge pages would make them resident, and double what a stream costs.
#[cfg(target_os = "linux")]
fn decline_huge_pages() {
    use std::ffi::{c_int, c_ulong};

    const PR_SET_THP_DISABLE: c_int = 41;
    unsafe extern "C" {
        fn prctl(option: c_int, ...) -> c_int;
    }
    // SAFETY: this option takes four integers and no pointer. If the kernel refuses, nothing changes.
    unsafe { prctl(PR_SET_THP_DISABLE, 1 as c_ulong, 0 as c_ulong, 0 as c_ulong, 0 as c_ulong) };
}
