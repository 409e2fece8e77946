//! Profiles and their exports.

use std::time::Duration;

use gpu_graph::{Priority, ProfileSummary, gpu_graph};
use serde_json::Value;

use crate::support::{Add, Result, is_alone, open, slow};

gpu_graph! {
    graph Fork(x: &[u32; 1], delay: u32) -> (y: [u32; 1]) {
        unsafe kernels "kernels/tests.cl";
        let side: [u32; 1];
        stage quick = pass[1](x, y, 0);
        stage 遅い = pass[1](x, side, delay);
        stage join = blend[1](side, y, 0, 0);
        stage look = host(&y) { assert_eq!(y[0], 38) };
    }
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
    assert_eq!(profile.critical_path().unwrap()[..3], ["upload x", "遅い", "join"]);
    assert!(profile.idle().unwrap() < profile.elapsed() && profile.overlap().is_some());
    for word in ["share", "lane", "GB/s", "critical path", "overlap gained", "device idle"] {
        assert!(table.contains(word), "{table}");
    }
    let dot = Fork::dag().to_dot_with(profile);
    assert!(dot.lines().any(|line| line.contains("遅い\\n") && line.contains("red")), "{dot}");
    assert!(dot.lines().any(|line| line.contains("quick\\n") && !line.contains("red")), "{dot}");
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
