//! Criterion benchmarks: each way in, each phase, each target and level, threads, and huge shaders.

use std::time::{Duration, Instant};

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use rayon::prelude::*;
use shirr::{Level, Module, Options, Watcher};
use shirr_benches::{as_spirv, compile, shapes, targets, with_every_entry_point};

const BLUR: &str = include_str!("../../examples/shaders/blur.wgsl");

fn ways_in(criterion: &mut Criterion) {
    let (module, [(_, options), ..]) = (Module::from_wgsl(BLUR).unwrap(), targets());
    let spirv = as_spirv(Ok(module.clone()));
    let constants = Module::from_text(&shapes::constants(20)).unwrap();
    let (overridden, specialized) = (options.clone().with_constant("sigma", 3.0), options.clone().with_constant(7, 1));
    let mut group = criterion.benchmark_group("way_in");
    group.bench_function("read_wgsl", |bencher| bencher.iter(|| Module::from_wgsl(BLUR).unwrap()));
    group.bench_function("read_spirv", |bencher| bencher.iter(|| Module::from_spirv(&spirv).unwrap()));
    group
        .bench_function("wgsl", |bencher| bencher.iter(|| Module::from_wgsl(BLUR).unwrap().compile(&options).unwrap()));
    group.bench_function("spirv", |bencher| bencher.iter(|| compile(&spirv, &options)));
    group.bench_function("another_override", |bencher| bencher.iter(|| module.compile(&overridden).unwrap()));
    group.bench_function("another_constant", |bencher| bencher.iter(|| constants.compile(&specialized).unwrap()));
}

fn levels(criterion: &mut Criterion) {
    let spirv = as_spirv(Module::from_wgsl(BLUR));
    let mut group = criterion.benchmark_group("whole");
    for (target, options) in targets() {
        for (name, level) in [("O0", Level::None), ("O", Level::Speed), ("Os", Level::Size), ("O3", Level::Full)] {
            let options = Options { level, ..options.clone() };
            group.bench_function(BenchmarkId::new(target, name), |bencher| bencher.iter(|| compile(&spirv, &options)));
        }
    }
}

/// Charges the time from the start of each pass to the start of the next.
#[derive(Default)]
struct Stopwatch {
    totals: Vec<(&'static str, Duration)>,
    running: Option<(usize, Instant)>,
}

impl Stopwatch {
    fn time(module: &Module, options: &Options, runs: u64) -> Vec<(&'static str, Duration)> {
        let mut stopwatch = Self::default();
        for _ in 0..runs {
            module.compile_watched(options, &mut stopwatch).unwrap();
            stopwatch.stop();
        }
        stopwatch.totals
    }

    fn stop(&mut self) {
        if let Some((index, start)) = self.running.take() {
            self.totals[index].1 += start.elapsed();
        }
    }
}

impl Watcher for Stopwatch {
    fn before(&mut self, pass: &'static str) {
        self.stop();
        let index = self.totals.iter().position(|total| total.0 == pass).unwrap_or(self.totals.len());
        if index == self.totals.len() {
            self.totals.push((pass, Duration::ZERO));
        }
        self.running = Some((index, Instant::now()));
    }
}

fn phases(criterion: &mut Criterion) {
    // Criterion picks the number of runs from the times that it is told, so passes that have no work are left out.
    const SMALLEST_SHARE: u32 = 100;
    let module = Module::from_spirv(&as_spirv(Module::from_wgsl(BLUR))).unwrap();
    let mut group = criterion.benchmark_group("phase");
    group.warm_up_time(Duration::from_millis(10)).measurement_time(Duration::from_millis(50));
    for (target, options) in targets() {
        let totals = Stopwatch::time(&module, &options, 10);
        let whole: Duration = totals.iter().map(|total| total.1).sum();
        for (index, &(pass, _)) in totals.iter().enumerate().filter(|(_, total)| total.1 > whole / SMALLEST_SHARE) {
            group.bench_function(BenchmarkId::new(target, pass), |bencher| {
                bencher.iter_custom(|runs| Stopwatch::time(&module, &options, runs)[index].1);
            });
        }
    }
}

fn threads(criterion: &mut Criterion) {
    let (batch, [(_, options), ..]) = (vec![as_spirv(Module::from_wgsl(BLUR)); 256], targets());
    let mut group = criterion.benchmark_group("batch");
    group.throughput(Throughput::Elements(batch.len() as u64)).sample_size(20);
    for threads in [1, 2] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        group.bench_function(BenchmarkId::new("threads", threads), |bencher| {
            bencher.iter(|| pool.install(|| batch.par_iter().for_each(|spirv| drop(compile(spirv, &options)))));
        });
    }
}

/// The throughput of the two sizes should be about the same.
fn huge(criterion: &mut Criterion) {
    // `cargo test` only shows that each benchmark runs.
    let sizes: &[usize] = if cfg!(debug_assertions) { &[20] } else { &[2_000, 20_000] };
    for (name, shape) in shapes::IR {
        let mut group = criterion.benchmark_group(format!("huge/{name}"));
        group.sample_size(10).sampling_mode(SamplingMode::Flat);
        for &size in sizes {
            let spirv = std::cell::LazyCell::new(|| as_spirv(Module::from_text(&shape(size))));
            group.throughput(Throughput::Elements(size as u64));
            for (target, options) in targets() {
                let options = with_every_entry_point(options);
                group.bench_function(BenchmarkId::new(target, size), |bencher| {
                    let spirv = &*spirv;
                    bencher.iter(|| compile(spirv, &options));
                });
            }
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));
    targets = ways_in, levels, phases, threads, huge
}
criterion_main!(benches);
