//! Reads a program once for each way that its device-dependent conditions can fall.

use std::collections::{BTreeSet, VecDeque};

use typed_arena::Arena;

use super::embed::{IncludeTree, check_undefined, note_given};
use super::files::Files;
use super::lexer::Lexer;
use super::options::Options;
use super::preprocess::{Assumptions, Preprocessor};
use super::survey::Survey;
use super::unit::Unit;
use super::{Error, Location, Program, Request, Source, Unseen, limits, outline, prototypes};

/// Reads a program's kernels and prepares its text for embedding.
pub fn read(request: &Request) -> Result<Program, Error> {
    read_in_part(request, Unseen::default())
}

/// The same, with only what holds however the unseen parts turn out.
pub fn read_in_part(request: &Request, unseen: Unseen) -> Result<Program, Error> {
    let options = Options::parse(request.options)?;
    let arena = Arena::new();
    let mut files = Files::new(Lexer::new(&arena), request.root, &options.include_folders);
    let in_options = Location { file: "build options".into(), line: 1 };
    let prelude = files.open(Source::Inline(&options.directives, &in_options))?;
    let sources = [prelude, files.open(request.source)?];

    let (mut includes, mut survey) = (IncludeTree::new(&sources), Survey::default());
    let (mut complete, mut any_valid, mut first_error) = (true, false, None);
    let (mut skips_code, mut assumed_undefined) = (options.selects_cpp(), BTreeSet::new());
    let (mut search, mut has_state, mut maybe_given) = (Search::new(), false, BTreeSet::new());
    while let Some(given) = search.next() {
        let settled = given.len();
        let mut preprocessor = Preprocessor::new(&mut files, request.constants, unseen, given);
        let tokens = preprocessor.run(&sources);
        let (assumptions, findings) = preprocessor.finish();
        search.branch(&assumptions, settled);
        search.steps += findings.steps;
        includes.merge(&findings.inclusions, &assumptions);
        assumed_undefined.extend(&findings.assumed_undefined);
        maybe_given.extend(&findings.maybe_given);
        match tokens {
            Ok(mut tokens) => {
                if unseen.bodies {
                    tokens = prototypes::with_empty_bodies(&tokens, &mut files.lexer);
                }
                let unit = Unit::parse(&tokens, &files)?;
                survey.add(&unit, &files, &findings.ending, &options, request.constants);
                unit.check_effort(&files)?;
                search.tokens += tokens.len();
                search.steps += unit.tokens.looks() / limits::LOOKS_PER_STEP;
                complete &= unit.complete && !findings.pastes_unknown_constant;
                skips_code |= findings.skips_a_file;
                has_state |= outline::has_state(&unit);
                any_valid = true;
                // A driver can take options from its environment too.
                assumed_undefined.extend(unit.names_floats.then_some("__FAST_RELAXED_MATH__"));
            }
            Err(error) if error.is_fatal => return Err(error),
            // `#error` in one branch only means that such a device cannot build the program.
            Err(error) => _ = first_error.get_or_insert(error),
        }
    }
    if let (false, Some(error)) = (any_valid, first_error) {
        return Err(error);
    }
    let is_read_in_full = search.is_exhaustive() && !skips_code;
    // Options that follow must come after these, so then they all stay options.
    let (first_source, left) =
        if unseen.options { (1, request.options.into()) } else { (0, options.others.join(" ")) };
    let text = includes.flatten(&files, first_source, is_read_in_full);
    // The second reading makes its own checks.
    let checks = if unseen.options { String::new() } else { check_undefined(&assumed_undefined) };
    Ok(Program {
        text: checks + &note_given(&maybe_given, &text) + &text,
        options: left,
        files: files.paths,
        kernels: survey.into_kernels(is_read_in_full, unseen),
        complete: complete && is_read_in_full,
        // Only OpenCL C 2.0 and later can have variables outside a launch.
        has_state: has_state || (!(complete && is_read_in_full) && options.selects_a_standard()),
    })
}

/// The configurations that are still to be read, and the work that has gone into the others.
struct Search {
    /// Breadth first: if a limit ends the search, each condition has been tried by itself.
    untried: VecDeque<Assumptions>,
    tried: usize,
    has_dropped_any: bool,
    tokens: usize,
    steps: usize,
}

impl Search {
    fn new() -> Self {
        let untried = VecDeque::from([Assumptions::default()]);
        Self { untried, tried: 0, has_dropped_any: false, tokens: 0, steps: 0 }
    }

    fn next(&mut self) -> Option<Assumptions> {
        let may_go_on = self.tokens < limits::TOKENS_IN_ALL_CONFIGURATIONS
            && self.steps < limits::STEPS_IN_ALL_CONFIGURATIONS;
        self.untried.pop_front_if(|_| may_go_on).inspect(|_| self.tried += 1)
    }

    /// Queues the other side of each condition that was met after the first `settled`.
    fn branch(&mut self, assumptions: &Assumptions, settled: usize) {
        let room = limits::CONFIGURATIONS - self.tried - self.untried.len();
        let places = settled..assumptions.len().max(settled);
        self.has_dropped_any |= places.len() > room;
        self.untried.extend(places.take(room).map(|place| assumptions.flipped_at(place)));
    }

    fn is_exhaustive(&self) -> bool {
        self.untried.is_empty() && !self.has_dropped_any
    }
}
