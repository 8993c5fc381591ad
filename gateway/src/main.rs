use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // A connection leaves most of its buffers untouched. Huge pages would make them resident, and double what a stream
    // costs. If the kernel refuses, nothing changes.
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(true);
    tokio::runtime::Runtime::new().expect("the system can start threads").block_on(checkgate::cli::run())
}
