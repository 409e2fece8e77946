//! Profiles and their exports.

use std::time::Duration;

use gpu_graph::{Buffer, DeviceKind, Event, Priority, Profile, ProfileSummary, gpu_graph};
use serde_json::Value;

use crate::support::{Add, GatedSet, Result, eventually, is_alone, open, slow};

gpu_graph! {
    graph Fork(x: &[u32; 1], delay: u32) -> (y: [u32; 1]) {
        unsafe kernels "kernels/tests.cl";
        let side: [u32; 1];
        stage quick = pass[1](x, y, 0);
        stage 遅い = pass[1](x, side, delay);
        stage join = blend[1](side, y, 0, 0);
        stage look = host(&y) { assert_eq!(y[0], 38) };
    }

    graph Chain(x: &mut Buffer<u32>, passes: u32) {
        unsafe kernels "kernels/tests.cl";
        for _ in 0..passes {
            stage a = add[1](x, 1);
            stage b = add[1](x, 10);
        }
    }

    graph Mixed(go: &Event) -> (y: [u32; 1]) {
        unsafe kernels "kernels/tests.cl";
        stage a = set[1](y, 1, 0) after go;
        stage b = add[1](y, 1);
        stage double = host(&mut y) { y[0] *= 2 };
        stage c = add[1](y, 1);
        stage d = add[1](y, 1);
        if y.is_empty() {
            stage e = add[1](y, 1);
            stage f = add[1](y, 1);
        }
    }
}

/// Each row's name, and how often it ran.
fn rows(profile: &Profile) -> Vec<(&str, u64)> {
    profile.stages().iter().map(|row| (row.name.as_str(), row.count)).collect()
}

fn events(trace: &str, phase: &str) -> Vec<Value> {
    let trace: Value = serde_json::from_str(trace).unwrap();
    trace["traceEvents"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|event| event["ph"] == phase)
        .cloned()
        .collect()
}

#[test]
fn a_profile_has_every_node_on_one_axis() -> Result {
    let ctx = open();
    let graph = Fork::new(&ctx)?.profiled();
    graph.run(&[1], 0)?;
    // Another test's turn on a shared GPU may fall inside `quick`, so `遅い` gets longer tries.
    let mut out = graph.run(&[1], slow(&ctx))?;
    for doublings in 1..=6 {
        let time = |name| out.profile().stage(name).unwrap().duration;
        if time("遅い") <= time("quick") {
            out = graph.run(&[1], slow(&ctx).saturating_mul(1 << doublings))?;
        }
    }
    let (profile, table) = (out.profile(), out.profile().to_string());
    let names: Vec<_> = profile.stages().iter().map(|stage| stage.name.as_str()).collect();
    assert_eq!(
        names,
        ["upload x", "quick", "遅い", "join", "look (download)", "look", "download y"]
    );
    for sample in profile.stages().iter().flat_map(|stage| &stage.samples) {
        assert!(sample.queued <= sample.submitted && sample.start <= sample.end, "{sample:?}");
        assert!(sample.end.unwrap() <= profile.elapsed() + Duration::from_millis(1), "{table}");
    }
    let sample = |name| &profile.stage(name).unwrap().samples[0];
    assert!(sample("遅い").end <= sample("look").start && sample("look").lane.is_none());
    // On a crowded GPU, `quick` may be the longer one in every try.
    let is_upset = ctx.info().kind == DeviceKind::Gpu
        && sample("quick").duration() > sample("遅い").duration();
    let [short, long] = if is_upset { ["遅い", "quick"] } else { ["quick", "遅い"] };
    assert_eq!(profile.critical_path().unwrap()[..3], ["upload x", long, "join"]);
    assert!(profile.idle().unwrap() < profile.elapsed() && profile.overlap().is_some());
    for word in ["share", "lane", "GB/s", "critical path", "overlap gained", "device idle"] {
        assert!(table.contains(word), "{table}");
    }
    let dot = Fork::dag().to_dot_with(profile);
    let node = |name| dot.lines().find(|line| line.contains(&format!("{name}\\n"))).unwrap();
    assert!(node(long).contains("red") && !node(short).contains("red"), "{dot}");
    let trace = profile.to_chrome_trace();
    assert_eq!(
        (events(&trace, "X").len(), events(&trace, "s").len(), events(&trace, "f").len()),
        (7, 7, 7)
    );
    Ok(())
}

#[test]
fn a_loop_is_summed_and_keeps_a_bounded_number_of_samples() -> Result {
    gpu_graph! {
        graph Many() -> (x: [u32; 1]) {
            unsafe kernels "kernels/tests.cl";
            fill(x, 0);
            for _ in 0..1000 {
                add[1](x, 1);
            }
            if false {
                stage never = iota[1](x);
                crate::support::Add(&mut x, 1);
            }
        }
    }
    let out = Many::new(&open())?.profiled().run()?;
    let (add, never) = (out.profile().stage("add").unwrap(), out.profile().stage("never").unwrap());
    assert_eq!((add.count, add.samples.len(), add.samples[255].iteration), (1000, 256, 255));
    assert!(
        add.duration.unwrap() > add.samples.iter().filter_map(|sample| sample.duration()).sum()
    );
    assert_eq!((never.count, never.duration, out.profile().critical_path()), (0, None, None));
    assert_eq!(out.profile().stage("Add/add").map(|stage| stage.count), Some(0));
    Ok(())
}

#[test]
fn many_profiles_combine() -> Result {
    let ctx = open();
    let graph = Fork::new(&ctx)?.profiled();
    let outputs = (0..20).map(|_| graph.run(&[1], 0)).collect::<gpu_graph::Result<Vec<_>>>()?;
    let summary: ProfileSummary = outputs.iter().map(ForkOutput::profile).collect();
    let join = summary.stage("join").unwrap();
    assert!(join.runs == 20 && join.min <= join.median && join.median <= join.p95);
    assert!(summary.to_string().contains("p95") && summary.elapsed().unwrap().min > join.min);
    Ok(())
}

#[test]
fn any_name_stays_text_in_every_format() -> Result {
    const NAME: &str = "a \"b\" <c> &d \\ é 遅";
    let ctx = open();
    let (stream, mut x) = (ctx.stream_with(NAME, Priority::Normal)?, ctx.zeros(1)?);
    stream.begin_capture()?;
    stream.fill(&mut x, 1u8)?;
    let graph = stream.end_capture()?;
    let profile = graph.profiled().run()?;
    assert_eq!(events(&profile.to_chrome_trace(), "X")[0]["args"]["graph"], NAME);
    assert!(profile.to_svg().contains("a \"b\" &lt;c&gt; &amp;d \\ é 遅"));
    assert!(graph.dag().to_dot().starts_with(r#"digraph "a \"b\" <c> &amp;d \\ é 遅" {"#));
    Ok(())
}

#[test]
fn the_environment_traces_an_unchanged_program() -> Result {
    let file = tempfile::NamedTempFile::new()?;
    if is_alone(&[("GPU_GRAPH_TRACE", file.path().to_str().unwrap())]) {
        let ctx = open();
        let mut x = ctx.upload(&[1])?;
        Add::new(&ctx)?.run(&mut x, 1)?;
        x.to_vec()?;
    } else {
        let names: Vec<_> = events(&std::fs::read_to_string(&file)?, "X")
            .iter()
            .map(|e| e["name"].clone())
            .collect();
        assert_eq!(names, ["upload", "add", "download"]);
    }
    Ok(())
}

#[test]
fn the_trace_has_runs_that_nobody_waited_for_after_exit() -> Result {
    let file = tempfile::NamedTempFile::new()?;
    if is_alone(&[("GPU_GRAPH_TRACE", file.path().to_str().unwrap())]) {
        let ctx = open();
        let (graph, mut x) = (Chain::new(&ctx)?, ctx.zeros(1)?);
        (1..20).try_for_each(|_| graph.launch(&mut x, 100).map(drop))?;
        // Unlike a wait, this lets the process end while the file is still being written.
        let last = graph.launch(&mut x, 100)?.event();
        eventually(|| last.is_complete());
    } else {
        let slices = events(&std::fs::read_to_string(&file)?, "X");
        assert_eq!(slices.iter().filter(|slice| slice["name"] == "b").count(), 2000);
    }
    Ok(())
}

#[test]
fn the_trace_is_whole_once_a_wait_returns() -> Result {
    let file = tempfile::NamedTempFile::new()?;
    if is_alone(&[("GPU_GRAPH_TRACE", file.path().to_str().unwrap())]) {
        let (ctx, path) = (open(), std::env::var("GPU_GRAPH_TRACE")?);
        let (graph, mut x) = (Chain::new(&ctx)?, ctx.zeros(1)?);
        let count = |name: &str| -> Result<usize> {
            let slices = events(&std::fs::read_to_string(&path)?, "X");
            Ok(slices.iter().filter(|slice| slice["name"] == name).count())
        };
        graph.run(&mut x, 200)?;
        assert_eq!((count("a")?, count("a + b")?), (200, 0));
        let out = graph.profiled_launches().run(&mut x, 200)?;
        // A driver that builds quickly may run some of the passes as resident groups.
        let launches: u64 = out.profile().stages().iter().map(|row| row.count).sum();
        let traced = count("a + b")? + count("a + b (resident)")?;
        assert!(launches > 0);
        assert_eq!((count("a")?, traced as u64), (200, launches));
    }
    Ok(())
}

#[test]
fn a_fused_launch_is_one_row_that_names_its_stages() -> Result {
    let ctx = open();
    let (graph, mut x) = (Chain::new(&ctx)?, ctx.zeros(1)?);
    let out = graph.profiled_launches().run(&mut x, 1)?;
    assert_eq!(rows(out.profile()), [("a + b", 1)]);
    assert_eq!(out.profile().stage("b").unwrap().stages, ["a", "b"]);
    assert_eq!((ctx.stats().kernels, ctx.stats().fused_stages), (1, 2));

    let out = graph.profiled().run(&mut x, 1)?;
    assert_eq!(rows(out.profile()), [("a", 1), ("b", 1)]);
    assert_eq!(out.profile().stage("b").unwrap().stages, ["b"]);
    assert_eq!((ctx.stats().kernels, ctx.stats().fused_stages), (3, 2));
    assert_eq!(x.to_vec()?, [22]);
    Ok(())
}

#[test]
fn without_fusion_each_stage_is_a_launch() -> Result {
    let ctx = open();
    ctx.set_fusion(false);
    let out = Chain::new(&ctx)?.profiled_launches().run(&mut ctx.zeros(1)?, 1)?;
    assert_eq!(rows(out.profile()), [("a", 1), ("b", 1)]);
    Ok(())
}

#[test]
fn a_group_that_a_wait_divides_is_shown_apart() -> Result {
    gpu_graph! {
        graph Siblings(x: &mut Buffer<u32>, y: &mut Buffer<u32>) {
            unsafe kernels "kernels/tests.cl";
            stage held = add[1](x, 1);
            stage free = add[1](y, 1);
        }
    }
    let ctx = open();
    let ((trigger, go), mut x, mut y) = (ctx.user_event()?, ctx.zeros(1)?, ctx.zeros(1)?);
    let graph = Siblings::new(&ctx)?.profiled_launches();
    GatedSet::new(&ctx)?.launch(&mut x, 5, &go)?;
    let run = graph.launch(&mut x, &mut y)?;
    trigger.complete();
    assert_eq!(rows(run.wait()?.profile()), [("held", 1), ("free", 1)]);
    assert_eq!(rows(graph.run(&mut x, &mut y)?.profile()), [("held + free", 1)]);
    Ok(())
}

#[test]
fn a_group_whose_sizes_differ_is_shown_as_it_ran() -> Result {
    gpu_graph! {
        graph Shrinking(x: &mut Buffer<u32>, passes: usize) {
            unsafe kernels "kernels/tests.cl";
            for pass in 0..passes {
                let mut size = 1;
                stage a = add[size](x, 1);
                size = pass;
                stage b = add[size](x, 1);
            }
        }
    }
    let ctx = open();
    let (graph, mut x) = (Shrinking::new(&ctx)?.profiled_launches(), ctx.zeros(2)?);
    assert_eq!(rows(graph.run(&mut x, 1)?.profile()), [("a", 1), ("b", 0)]);
    assert_eq!(rows(graph.run(&mut x, 3)?.profile()), [("a + b", 1), ("a", 2), ("b", 1)]);
    Ok(())
}

#[test]
fn a_long_loop_of_millions_of_items_counts_every_launch() -> Result {
    let ctx = open();
    gpu_graph! {
        /// It is too wide for a resident group.
        graph Wide(x: &mut Buffer<u32>, passes: u32) {
            unsafe kernels "kernels/tests.cl";
            for _ in 0..passes {
                stage a = add[x.len()](x, 1);
                stage b = add[x.len()](x, 10);
            }
        }
    }
    let mut x = ctx.zeros(8200)?;
    let out = Wide::new(&ctx)?.profiled_launches().run(&mut x, 3000)?;
    assert_eq!(rows(out.profile()), [("a + b", 3000)]);
    let samples = &out.profile().stages()[0].samples;
    assert!(samples.iter().map(|sample| sample.iteration).eq(0..256));
    assert!(samples.is_sorted_by_key(|sample| sample.start));
    assert_eq!(out.profile().critical_path(), None);
    assert_eq!((x.to_vec()?, ctx.stats().fused_stages), (vec![33_000; 8200], 6000));
    Ok(())
}

#[test]
fn a_capture_has_both_profiles_and_a_large_group_a_short_name() -> Result {
    let ctx = open();
    let (stream, mut x) = (ctx.stream()?, ctx.zeros(1)?);
    stream.begin_capture()?;
    Chain::new(&ctx)?.on(&stream).launch(&mut x, 3)?;
    let graph = stream.end_capture()?;
    let (stages, launches) = (graph.profiled().run()?, graph.profiled_launches().run()?);
    assert_eq!(rows(&launches), [("Chain/a + 4 more + Chain/b#3", 1)]);
    let names: Vec<_> = stages.stages().iter().map(|row| row.name.clone()).collect();
    assert_eq!(launches.stage("Chain/a#2").unwrap().stages, names);
    assert_eq!(x.to_vec()?, [66]);
    Ok(())
}

#[test]
fn a_profile_of_launches_has_host_stages_and_every_format() -> Result {
    const RAN: [&str; 7] =
        ["go", "a + b", "double (download)", "double", "double (upload)", "c + d", "download y"];
    let ctx = open();
    let (graph, (trigger, go)) = (Mixed::new(&ctx)?.profiled_launches(), ctx.user_event()?);
    trigger.complete();
    let outputs = [graph.run(&go)?, graph.run(&go)?];
    let profile = outputs[0].profile();
    let (ran, skipped): (Vec<_>, _) = rows(profile).into_iter().partition(|row| row.1 > 0);
    assert_eq!((ran, skipped), (RAN.map(|name| (name, 1)).into(), vec![("e + f", 0)]));
    assert_eq!((outputs[0].y[0], profile.critical_path().unwrap()), (6, RAN.into()));

    let summary: ProfileSummary = outputs.iter().map(MixedOutput::profile).collect();
    assert_eq!(summary.stage("c + d").unwrap().runs, 2);
    assert_eq!((summary.stage("d"), summary.stage("f")), (summary.stage("c + d"), None));
    for name in RAN {
        assert!(profile.to_string().contains(&format!("\n{name}  ")), "{profile}");
        assert!(summary.to_string().contains(&format!("\n{name}  ")), "{summary}");
        assert!(profile.to_svg().contains(&format!("<title>{name}: ")));
    }

    let trace = profile.to_chrome_trace();
    let slices = events(&trace, "X");
    let fused = slices.iter().find(|slice| slice["name"] == "a + b").unwrap();
    assert_eq!(fused["args"]["stages"], serde_json::json!(["a", "b"]));
    assert_eq!((slices.len(), events(&trace, "s").len()), (RAN.len(), RAN.len() - 1));
    Ok(())
}
