//! Clocks, and rounds that take turns so that a busy machine slows both sides alike.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tokio::runtime::Runtime;

/// The CPU time of this process (`RUSAGE_SELF`) or of the children that it has waited for.
pub fn cpu_seconds(who: libc::c_int) -> f64 {
    // SAFETY: `rusage` is plain integers, for which zero is a value, and the call only writes to it.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        assert_eq!(libc::getrusage(who, &mut usage), 0);
        usage
    };
    [usage.ru_utime, usage.ru_stime]
        .iter()
        .map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6)
        .sum()
}

/// A figure of `/proc/self/status`, such as `VmHWM` (in KiB) or `Threads`.
pub fn status(key: &str) -> Result<f64> {
    status_of(std::process::id(), key)
}

/// A figure of another process's status.
pub fn status_of(process: u32, key: &str) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
    Ok(line
        .and_then(|line| line.split_whitespace().next())
        .context("no such figure")?
        .parse()?)
}

/// One side of a comparison: each call runs a round and gives its figures.
pub type Side<'a, const N: usize> = &'a mut dyn FnMut() -> Result<[f64; N]>;

/// Runs the sides in turn, `rounds` times, and gives the median of each figure of each side.
pub fn interleaved<const SIDES: usize, const N: usize>(
    rounds: usize,
    mut sides: [Side<'_, N>; SIDES],
) -> Result<[[f64; N]; SIDES]> {
    let mut samples = [(); SIDES].map(|()| Vec::new());
    for _ in 0..rounds {
        for (side, samples) in sides.iter_mut().zip(&mut samples) {
            samples.push(side()?);
        }
    }
    Ok(samples.map(|mut samples| {
        std::array::from_fn(|figure| {
            samples.sort_by(|a, b| a[figure].total_cmp(&b[figure]));
            samples[samples.len() / 2][figure]
        })
    }))
}

/// Makes `calls` calls from `in_flight` tasks. Gives the calls a second, and the process's CPU microseconds for each.
pub fn load<F, C>(runtime: &Runtime, calls: usize, in_flight: usize, call: &F) -> Result<[f64; 2]>
where
    F: Fn(usize) -> C + Clone + Send + 'static,
    C: Future<Output = Result<()>> + Send,
{
    let (each, started, cpu) = (
        calls / in_flight,
        Instant::now(),
        cpu_seconds(libc::RUSAGE_SELF),
    );
    let tasks = (0..in_flight).map(|task| {
        let call = call.clone();
        runtime.spawn(async move {
            for index in task * each..(task + 1) * each {
                call(index).await?;
            }
            anyhow::Ok(())
        })
    });
    runtime
        .block_on(futures_util::future::try_join_all(tasks))?
        .into_iter()
        .collect::<Result<()>>()?;
    let made = (each * in_flight) as f64;
    Ok([
        made / started.elapsed().as_secs_f64(),
        (cpu_seconds(libc::RUSAGE_SELF) - cpu) / made * 1e6,
    ])
}

/// What a command that must succeed prints.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command
        .output()
        .with_context(|| format!("cannot start {command:?}"))?;
    ensure!(
        output.status.success(),
        "{command:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?)
}
