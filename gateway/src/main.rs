use std::{env, process::ExitCode, thread};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // A connection leaves most of its buffers untouched. Huge pages would make them resident, and double what a stream
    // costs. If the kernel refuses, nothing changes.
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(true);
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if env::var_os("TOKIO_WORKER_THREADS").is_none() {
        // On a small machine, workers that wake each other and compete with the stores cost more than they add.
        runtime.worker_threads(thread::available_parallelism().map_or(1, |cores| (cores.get() - 1).max(1)));
    }
    runtime.enable_all().build().expect("the system can start threads").block_on(checkgate::run())
}
