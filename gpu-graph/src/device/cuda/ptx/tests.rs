//! Each `.ptx` in `samples` is what driver 580 gave for the `.cl` beside it, on an H100 or H200.

use std::fs;
use std::process::Command;

use super::parameters::PtxParameter::{Bytes, Local};
use super::syntax::{PtxFunction, PtxModule};
use super::translate::{EntryPoint, Translation, translate};

const PLACES: &str = include_str!("samples/places.ptx");
const PARAMETERS: &str = include_str!("samples/parameters.ptx");
const IMAGES: &str = include_str!("samples/images.ptx");
const LOADS: &str = include_str!("samples/loads.ptx");

fn entry<'a>(translation: &'a Translation, name: &str) -> &'a EntryPoint {
    translation.kernels[name].as_ref().unwrap()
}

fn function(translation: &Translation, name: &str) -> PtxFunction {
    PtxModule::parse(&translation.text)
        .unwrap()
        .functions()
        .find(|it| it.name == name)
        .unwrap()
        .clone()
}

/// A kernel `k` with these instructions.
fn kernel(body: &str) -> String {
    format!(
        ".version 9.0\n.target sm_90\n.entry k(.param .u64 .ptr .shared .align 4 p) {{ {body} }}"
    )
}

#[test]
fn the_range_becomes_a_parameter_that_calls_pass_on() {
    let translation = translate(PLACES).unwrap();
    assert!(!translation.text.contains("envreg") && !translation.text.contains("metadata"));
    assert_eq!(entry(&translation, "calls").parameters, [Bytes(8), Bytes(4)]);
    let (caller, callee) = (function(&translation, "calls"), function(&translation, "place"));
    assert_eq!(caller.parameters[2], ".param .align 4 .b8 gpu_graph_range[40]");
    let call = caller.instructions().find(|it| it.callee() == Some("place")).unwrap();
    assert_eq!(
        (call.operands.matches("%gpu_graph_range").count(), callee.parameters.len()),
        (10, 11)
    );
}

#[test]
fn every_kind_of_parameter_is_described() {
    let translation = translate(PARAMETERS).unwrap();
    assert_eq!(entry(&translation, "values").parameters, [8, 1, 2, 16, 32, 32, 4].map(Bytes));
    let spaces = [Bytes(8), Bytes(8), Local { alignment: 4 }, Local { alignment: 16 }, Bytes(4)];
    assert_eq!(entry(&translation, "spaces").parameters, spaces);
    assert_eq!(function(&translation, "counts").heading, ".visible .entry");
    assert!(function(&translation, "counts").attributes.contains(".reqntid 8, 4, 1"));
    assert!(!translation.text.contains(".const") && !translation.text.contains(".ptr .shared"));
    assert!(translation.prints && translation.text.contains(".extern .func"));
}

#[test]
fn kernels_with_images_leave_the_others_alone() {
    let translation = translate(IMAGES).unwrap();
    assert_eq!(translation.kernels["samples"], None);
    assert_eq!(entry(&translation, "doubles").parameters, [Bytes(8)]);
    assert!(!translation.text.contains("ref ") && !translation.prints);
    assert!(!translation.has_calls && translate(PLACES).unwrap().has_calls);
}

#[test]
fn a_twin_waits_before_its_loads_and_none_is_read_only() {
    let translation = translate(LOADS).unwrap();
    let twin = function(&translation, entry(&translation, "turn").twin.as_ref().unwrap());
    let effects = twin.instructions().filter(|it| it.has("global") || it.has("griddepcontrol"));
    let first: Vec<_> = effects.take(3).map(|it| &it.opcode).collect();
    assert_eq!(first, ["griddepcontrol.launch_dependents", "griddepcontrol.wait", "ld.global.f32"]);
    assert!(!twin.instructions().any(|it| it.has("nc")));
    assert!(function(&translation, "turn").instructions().any(|it| it.has("nc")));
    assert_eq!(entry(&translation, "contracts").twin, None);
    assert_eq!(entry(&translate(&LOADS.replace("sm_90", "sm_89")).unwrap(), "turn").twin, None);
}

#[test]
fn no_way_through_a_twin_avoids_its_wait() {
    // A `W` stands where a wait belongs.
    for body in [
        "W; ret;",
        "add.s32 a, b, c; W; st.global.u32 [a], b; ret;",
        "setp.eq.s32 %p, a, b; @%p W; @%p bra end; @!%q W; @!%q ret; W; bra.uni end; end: ret;",
        "ld.param.u32 a, [b]; W; @%p ld.u32 a, [b]; @%p bra end; end: ret;",
        "mov.u32 a, 0; W; griddepcontrol.launch_dependents; again: add.s32 a, a, 1; @%p bra again; ret;",
        "W; unheard.of a; ret;",
    ] {
        let plain = body
            .split_inclusive(';')
            .filter(|it| !it.ends_with("W;") && !it.contains("griddep"))
            .collect::<String>();
        let twin = function(&translate(&kernel(&plain)).unwrap(), "k_gpu_graph_early").to_string();
        let twin = twin.split_whitespace().collect::<Vec<_>>().join(" ").replace(" ;", ";");
        assert_eq!(twin.matches("launch_dependents").count(), 1, "{twin}");
        assert!(
            twin.contains(&format!(" {} }}", body.replace('W', "griddepcontrol.wait"))),
            "{twin}"
        );
    }
}

#[test]
fn no_twin_loses_a_load_that_could_pass_a_store() {
    let (load, store) = ("ld.global.nc.u32 %r1, [%rd1];", "st.global.u32 [%rd2], %r1;");
    let has_twin = |body: String| entry(&translate(&kernel(&body)).unwrap(), "k").twin.is_some();
    assert!(has_twin(format!("a: {load} @%p1 bra a; {store}")));
    assert!(!has_twin(format!("{store} {load}")));
    assert!(!has_twin(format!("a: {load} b: @%p1 bra a; {store} @%p2 bra b;")));
}

#[test]
fn what_is_not_understood_is_refused() {
    let refusal = |text: &str| translate(text).unwrap_err();
    assert!(refusal(&kernel("call.uni (r), missing, (a);")).contains("`missing`"));
    assert!(refusal(&kernel("call %rd1, (a), prototype;")).contains("`%rd1`"));
    assert!(refusal(&kernel("mov.b32 %r1, %envreg10;")).contains("%envreg10"));
    assert!(refusal(&kernel("mov.b64 %rd1, p;")).contains("`__local`"));
    assert!(refusal(&kernel("").replace(".shared", ".local")).contains("the parameter"));
    assert!(refusal(&format!("{}\n.alias a, b;", kernel(""))).contains(".alias"));
    assert!(refusal(&PLACES.replace("address_size 64", "address_size 32")).contains("32"));
    assert!(refusal("").contains(".version"));
    // The bytes are those of "%.1f" and "%v4f".
    assert!(refusal(&PARAMETERS.replace("37, 46, 49, 102", "37, 118, 52, 102")).contains("vector"));
}

#[test]
fn text_that_is_cut_short_never_loses_a_part_of_a_kernel() {
    let whole = function(&translate(LOADS).unwrap(), "turn").to_string();
    for cut in (0..LOADS.len()).filter_map(|end| translate(&LOADS[..end]).ok()) {
        assert!(!cut.kernels.contains_key("turn") || function(&cut, "turn").to_string() == whole);
    }
}

#[test]
#[ignore = "it needs NVIDIA's ptxas"]
fn all_that_is_written_assembles() {
    let folder = tempfile::tempdir().unwrap();
    let movers = format!(".version 7.8\n.target sm_90\n{}", include_str!("../movers.ptx"));
    let guarded = kernel(".reg .pred %p; setp.eq.u32 %p, 0, 1; @%p bra end; end: ret;");
    for text in [PLACES, PARAMETERS, IMAGES, LOADS, &movers, &guarded] {
        fs::write(folder.path().join("k.ptx"), translate(text).unwrap().text).unwrap();
        let mut ptxas = Command::new("ptxas");
        let output = ptxas.args(["-arch=sm_90", "k.ptx"]).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}
