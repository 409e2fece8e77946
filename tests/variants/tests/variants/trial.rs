//! Runs graphs again and again in a context that tries every variant, and has each run judged.

use std::collections::HashSet;
use std::env;

use gpu_graph::__private::{finish_builds, try_everything};
use gpu_graph::{Context, Result};

use crate::case::{BUFFER_NAMES, Buffers, Case, Graph, Values};
use crate::oracle::{Contents, Element, Oracle};

/// Nearly twice the largest size, so that a sentinel follows the data.
const LEN: usize = 4096;
/// Enough for every variant to have its turn, and for integers to count as constants.
const STEADY_RUNS: usize = 40;
/// After a change, and again after changing back.
const LATE_RUNS: usize = 6;

/// What the optimiser did. If it did nothing, the comparison proves nothing.
#[derive(Debug, Default)]
pub struct Evidence {
    /// Programs that the plain context did not need.
    extra_builds: u64,
    /// The most ways in which one graph explained itself while its values stayed the same.
    most_explanations: usize,
    resident_stages: u64,
    has_explained_a_resident_group: bool,
    /// Whether any graph has a kernel that may be built again on this driver.
    may_have_variants: bool,
}

impl Evidence {
    #[track_caller]
    pub fn assert_variants_ran(&self) -> &Self {
        assert!(self.extra_builds > 0 && self.most_explanations > 1, "{self:?}");
        self
    }

    /// A driver that is free in its rounding leaves a kernel with floats one build.
    #[track_caller]
    pub fn assert_variants_ran_where_allowed(&self) -> Option<&Self> {
        assert!(self.may_have_variants || self.resident_stages == 0, "{self:?}");
        self.may_have_variants.then(|| self.assert_variants_ran())
    }

    #[track_caller]
    pub fn assert_resident_groups_ran(&self) -> &Self {
        assert!(self.resident_stages > 0 && self.has_explained_a_resident_group, "{self:?}");
        self
    }
}

/// A graph with its buffers, in one context.
struct Side<'a, T> {
    ctx: &'a Context,
    graph: Box<dyn Graph<T>>,
    buffers: Buffers<T>,
}

impl<'a, T: Element> Side<'a, T> {
    fn new(ctx: &'a Context, case: &Case<T>) -> Result<Self> {
        let buffers = [ctx.zeros(LEN)?, ctx.zeros(LEN)?, ctx.zeros(LEN)?, ctx.zeros(LEN)?];
        Ok(Self { ctx, graph: (case.new)(ctx)?, buffers })
    }

    fn run(&mut self, values: Values, start: &Contents<T>) -> Result<Contents<T>> {
        self.buffers.iter_mut().zip(start).try_for_each(|(buffer, data)| buffer.write(data))?;
        // Stages that must wait for another launch would run apart.
        self.ctx.synchronize()?;
        self.graph.run(values, &mut self.buffers)?;
        finish_builds(self.ctx);
        self.buffers.iter().map(|buffer| buffer.to_vec()).collect()
    }
}

/// Compares the first round of a family with its plain kernels, or all rounds in a long test.
pub fn compare<T: Element>(rounds: &[&[Case<T>]]) -> Result<Evidence> {
    let open = |optimize| Context::builder().optimize(optimize).cache(None).open();
    let (plain, eager) = (open(false)?, open(true)?);
    try_everything(&eager);
    let count = if env::var_os("GPU_GRAPH_TEST_LONG").is_some() { rounds.len() } else { 1 };
    let mut evidence = Evidence::default();
    for case in rounds[..count].iter().copied().flatten() {
        // The output of a test is shown if it fails.
        println!("{}\n", case.text);
        compare_case(case, Side::new(&plain, case)?, Side::new(&eager, case)?, &mut evidence)?;
    }
    assert_eq!(plain.stats().resident_stages, 0, "the reference must run its kernels as written");
    evidence.extra_builds = eager.stats().builds.saturating_sub(plain.stats().builds);
    evidence.resident_stages = eager.stats().resident_stages;
    Ok(evidence)
}

/// Behind the smaller size all buffers are alike, so that a `swap` leaves the sentinel as it is.
fn random_contents<T: Element>(case: &Case<T>) -> Contents<T> {
    let mut random = fastrand::Rng::with_seed(case.text.len() as u64);
    let [usual, other] = case.sizes.map(|size| size.iter().product::<usize>());
    let mut data: Vec<_> = (0..LEN).map(|_| T::random(&mut random)).collect();
    let contents = BUFFER_NAMES.map(|_| {
        data[..usual.min(other)].fill_with(|| T::random(&mut random));
        data.clone()
    });
    contents.into()
}

fn compare_case<T: Element>(
    case: &Case<T>,
    mut plain: Side<T>,
    mut eager: Side<T>,
    evidence: &mut Evidence,
) -> Result<()> {
    let start = random_contents(case);
    let usual = Values { size: case.sizes[0], passes: 5, knob: 7, scale: 0.83 };
    let changes = [
        Values { knob: 3, ..usual },
        Values { size: case.sizes[1], ..usual },
        Values { passes: 2, scale: 0.61, ..usual },
    ];
    let mut oracle = |values: Values| -> Result<_> {
        Ok(Oracle::new(&start, values.size.iter().product(), plain.run(values, &start)?))
    };
    // Returns how the graph explained itself after each run.
    let mut repeat = |runs: usize, values: Values, oracle: &mut Oracle<T>| -> Result<HashSet<_>> {
        let explanations = (0..runs).map(|run| {
            let before = eager.graph.explanation();
            if let Err(complaint) = oracle.judge(eager.run(values, &start)?) {
                let after = eager.graph.explanation();
                panic!(
                    "{complaint}\nin run {run} with {values:?}\nbefore:\n{before}\nafter:\n{after}"
                );
            }
            Ok(eager.graph.explanation())
        });
        explanations.collect()
    };

    let mut usual_oracle = oracle(usual)?;
    let explanations = repeat(STEADY_RUNS, usual, &mut usual_oracle)?;
    evidence.most_explanations = evidence.most_explanations.max(explanations.len());
    evidence.has_explained_a_resident_group |=
        explanations.iter().any(|text| text.contains("resident"));
    let is_free = |text: &String| {
        text.matches("behind a guard").count() > text.matches("no other build").count()
    };
    evidence.may_have_variants |= explanations.iter().any(is_free);
    for changed in changes {
        repeat(LATE_RUNS, changed, &mut oracle(changed)?)?;
        repeat(LATE_RUNS, usual, &mut usual_oracle)?;
    }
    Ok(())
}
