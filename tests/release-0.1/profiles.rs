//! Profiles, drawings and fusion.

use gpu_graph::{Buffer, ProfileSummary, gpu_graph};

use crate::support::{Chain, Result, open};

#[test]
fn a_profile_has_every_stage_and_transfer() -> Result {
    let out = Chain::new(&open())?.profiled().run(&[1, 2])?;
    let (profile, names) = (out.profile(), ["upload x", "double", "triple", "download y"]);
    assert_eq!(out.y, [6, 12]);
    assert!(profile.stages().iter().map(|stage| &stage.name).eq(names));
    assert!(profile.stages().iter().map(|stage| stage.bytes).eq([8, 0, 0, 8]));
    for stage in profile.stages() {
        let [sample] = &stage.samples[..] else { panic!("{stage:?}") };
        assert_eq!((stage.count, sample.iteration, sample.lane.is_some()), (1, 0, true));
        assert_eq!(stage.duration, sample.duration());
    }
    assert_eq!(profile.critical_path(), Some(names.to_vec()));
    assert!(profile.overlap().is_some() && profile.idle().is_some());
    assert!(profile.stage("unknown").is_none());

    let trace: serde_json::Value = serde_json::from_str(&profile.to_chrome_trace())?;
    let events = trace["traceEvents"].as_array().ok_or("no events")?;
    assert!(events.iter().any(|event| event["name"] == "triple"));
    assert!(profile.to_svg().contains("<svg") && profile.to_string().contains("triple"));
    for dot in [Chain::dag().to_dot(), Chain::dag().to_dot_with(profile)] {
        assert!(dot.contains("digraph") && dot.contains("triple"));
    }
    Ok(())
}

#[test]
fn a_loop_is_summed_and_a_host_stage_has_its_transfers() -> Result {
    gpu_graph! {
        graph Long(x: &mut Buffer<u32>) {
            for pass in 0..300 { fill(x, pass); }
            stage look = host(&mut x) { x[0] += 1 };
        }
    }
    let ctx = open();
    let out = Long::new(&ctx)?.profiled().run(&mut ctx.zeros(1)?)?;
    let stage = |name| out.profile().stage(name).ok_or(name);
    assert_eq!((stage("fill")?.count, stage("fill")?.samples.len()), (300, 256));
    assert_eq!(stage("look")?.samples[0].lane, None);
    assert_eq!([stage("look (download)")?.bytes, stage("look (upload)")?.bytes], [4, 4]);
    Ok(())
}

#[test]
fn profiles_collect_into_a_summary() -> Result {
    let graph = Chain::new(&open())?.profiled();
    let outputs = [graph.run(&[1])?, graph.run(&[2])?, graph.run(&[3])?];
    let summary: ProfileSummary = outputs.iter().map(|out| out.profile()).collect();
    let mut times = outputs.map(|out| out.profile().elapsed());
    times.sort();
    let spread = summary.elapsed().ok_or("no runs")?;
    assert_eq!((spread.runs, [spread.min, spread.median, spread.p95]), (3, times));
    assert!(summary.stage("double").is_some() && summary.stage("unknown").is_none());
    assert!(summary.to_string().contains("double"));
    Ok(())
}

#[test]
fn fusion_changes_no_result() -> Result {
    assert_eq!(Chain::dag().fused(), [["double", "triple"]]);
    assert!(Chain::dag().explain_fusion().contains("double"));
    for (is_on, fused_stages) in [(true, 2), (false, 0)] {
        let ctx = open();
        ctx.set_fusion(is_on);
        assert_eq!(Chain::new(&ctx)?.run(&[1, 2])?.y, [6, 12]);
        assert_eq!(ctx.stats().fused_stages, fused_stages);
    }
    Ok(())
}
