//! Builds fused kernels, in as few programs as they can share.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use gpu_graph_core::fusion::{extensions_of, misreading_check};
use gpu_graph_core::wrapping::{self, Outline, Sight, Surround};

use super::fused::Fused;
use crate::Result;
use crate::build::{Key, ProgramText, Source};
use crate::device::Program;
use crate::tune::{Tuners, Usage, Wrappable};

/// Gives each group its kernels, if they build.
pub fn build<'f>(tuners: &Tuners, groups: impl Iterator<Item = &'f mut Fused>) {
    let (mut by_host, mut is_read_right) = (HashMap::<Key, (_, Vec<_>)>::new(), HashMap::new());
    for fused in groups {
        // The copies rest on how the reader preprocessed these, and only a build can check that.
        let mut is_sound = |source: &Source| {
            let check =
                || warn_unless_built(build_after(source, "", &misreading_check()).map(drop));
            *is_read_right.entry(source.key).or_insert_with(check)
        };
        let host = match fused.source.stands_alone {
            false => fused.originals[0].source.clone(),
            true if fused.originals.iter().all(|kernel| is_sound(&kernel.source)) => {
                empty_host(fused)
            }
            true => continue,
        };
        by_host.entry(host.key).or_insert((host, Vec::new())).1.push(fused);
    }
    for (host, groups) in by_host.into_values() {
        warn_unless_built(build_in(tuners, &host, groups));
    }
}

fn warn_unless_built(result: Result<()>) -> bool {
    let warn = |error: &_| tracing::warn!(%error, "fused kernels did not build, so their stages run apart");
    result.inspect_err(warn).is_ok()
}

/// A program with no code, and with the constants, options and extensions of the members'.
fn empty_host(fused: &Fused) -> Arc<Source> {
    let distinct: HashSet<_> =
        fused.originals.iter().map(|kernel| &*kernel.source.text.text).collect();
    let first = &fused.originals[0].source;
    let prelude = first.prelude.clone() + &extensions_of(distinct.into_iter());
    let text = ProgramText {
        name: "stages of several programs",
        options: &*first.text.options,
        ..ProgramText::default()
    };
    Arc::new(Source::new(text, prelude, first.workshop.clone()))
}

/// Builds `kernels` after a program, and says whether that was with the `guards`. The program's own
/// kernels are left out where they can be, since they would take most of the time.
fn build_after(host: &Source, guards: &str, kernels: &str) -> Result<(Program, bool)> {
    let may_wrap = !(guards.is_empty() && host.text.wrappable.is_empty());
    let lean = Surround::guarding_only(guards, &host.text.wrappable, true).with_kernels(kernels);
    match may_wrap.then(|| host.build(&lean)) {
        Some(Ok(program)) => Ok((program, true)),
        _ => Ok((host.build(&Surround::default().with_kernels(kernels))?, false)),
    }
}

/// One build serves all the groups of a program.
fn build_in(tuners: &Tuners, host: &Arc<Source>, groups: Vec<&mut Fused>) -> Result<()> {
    // A long chain is often the same group over and over, and so may another graph's be.
    let name_of = |fused: &&mut Fused| {
        format!("gpu_graph_fused_{}", Key::default().and(fused.source.named("")))
    };
    let names: Vec<_> = groups.iter().map(name_of).collect();
    let mut distinct = BTreeMap::new();
    for (name, fused) in names.iter().zip(&groups) {
        distinct
            .entry(name.as_str())
            .or_insert_with(|| (fused.source.named(name), outline(fused, name)));
    }
    let outlines =
        distinct.iter().filter_map(|(&name, (_, outline))| Some((name, outline.as_ref()?)));
    let kernels: String = distinct.values().map(|(text, _)| text.as_str()).collect();
    let ((program, is_wrapped), device) =
        (build_after(host, &wrapping::guarded(outlines), &kernels)?, host.workshop.device());
    for (fused, name) in groups.into_iter().zip(&names) {
        let (text, outline) = &distinct[name.as_str()];
        let outline = outline.as_ref().filter(|_| is_wrapped);
        let is_guarded = outline.is_some_and(|outline| outline.conduct.sight == Sight::Blind);
        let entry = if is_guarded { wrapping::guarded_name(name) } else { name.clone() };
        let Some(mut plain) = device.kernel(&program, &entry)? else { continue };
        if let Some(outline) = outline.cloned() {
            let (name, source, generated) = (name.clone(), host.clone(), text.clone());
            let wrappable = Wrappable {
                name,
                parameter_names: parameter_names(fused),
                outline,
                source,
                generated,
            };
            plain = tuners.tuned(
                wrappable,
                plain,
                Usage { has_distinct_buffers: true, may_merge: true },
            );
        }
        let wide =
            fused.source.has_wide().then(|| device.kernel(&program, &format!("{name}_wide")));
        let kernels = [plain].into_iter().chain(wide.transpose()?.flatten());
        fused.kernels = kernels.map(Arc::new).collect();
    }
    Ok(())
}

fn outline(fused: &Fused, name: &str) -> Option<Outline> {
    let member =
        |step| fused.originals[fused.members.binary_search(&step).ok()?].outline.as_ref().ok();
    Outline::of_fused(&fused.source, name, &fused.members, member)
}

/// What the members call them.
fn parameter_names(fused: &Fused) -> Vec<String> {
    let names = fused.source.arguments.iter().map(|origin| {
        let member = fused.members.binary_search(&origin.step).unwrap_or_default();
        fused.originals[member].parameters[origin.argument].name.clone()
    });
    names.collect()
}
