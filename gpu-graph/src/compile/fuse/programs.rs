//! Builds fused kernels, in as few programs as they can share.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use gpu_graph_core::fusion::{extensions_of, misreading_check};

use super::fused::Fused;
use crate::Result;
use crate::compile::Source;
use crate::device::Device;

/// Gives each group its kernels, if they build.
pub fn build<'f>(device: &dyn Device, groups: impl Iterator<Item = &'f mut Fused>) {
    let (mut by_host, mut is_read_right) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
    for fused in groups {
        if !fused.source.stands_alone {
            by_host.entry(fused.programs[0].clone()).or_default().push(fused);
            continue;
        }
        // The copies rest on how the reader preprocessed these, and only a build can check that.
        let mut is_sound = |source: &Arc<Source>| {
            let check = || warn_unless_built(source.build(device, &misreading_check()).map(drop));
            *is_read_right.entry(source.clone()).or_insert_with(check)
        };
        if fused.programs.iter().all(&mut is_sound) {
            by_host.entry(empty_host(&fused.programs)).or_default().push(fused);
        }
    }
    for (host, groups) in by_host {
        warn_unless_built(build_in(device, &host, groups));
    }
}

fn warn_unless_built(result: Result<()>) -> bool {
    let warn = |error: &_| tracing::warn!(%error, "fused kernels did not build, so their stages run apart");
    result.inspect_err(warn).is_ok()
}

/// A program with no code, and with the constants, options and extensions of the given ones.
fn empty_host(programs: &[Arc<Source>]) -> Arc<Source> {
    let distinct: HashSet<_> = programs.iter().map(|source| source.text).collect();
    let prelude = programs[0].prelude.clone() + &extensions_of(distinct.into_iter());
    Arc::new(Source { name: "stages of several programs", prelude, text: "", ..*programs[0] })
}

/// One build serves all the groups of a program.
fn build_in(device: &dyn Device, source: &Source, groups: Vec<&mut Fused>) -> Result<()> {
    // A long chain is often the same group over and over.
    let (mut names, mut appendix) = (HashMap::new(), String::new());
    let name_of = |fused: &&mut Fused| {
        let next = format!("gpu_graph_fused_{}", names.len());
        let name = names.entry(fused.source.named("")).or_insert_with(|| {
            appendix += &fused.source.named(&next);
            next
        });
        name.clone()
    };
    let names: Vec<_> = groups.iter().map(name_of).collect();
    let program = source.build(device, &appendix)?;
    for (fused, name) in groups.into_iter().zip(names) {
        let Some(plain) = device.kernel(&program, &name)? else { continue };
        let wide =
            fused.source.has_wide().then(|| device.kernel(&program, &format!("{name}_wide")));
        let kernels = [plain].into_iter().chain(wide.transpose()?.flatten());
        fused.kernels = kernels.map(Arc::new).collect();
    }
    Ok(())
}
