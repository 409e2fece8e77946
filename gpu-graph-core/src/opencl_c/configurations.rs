//! Reads a program once for each way that its device-dependent conditions can fall.

use std::collections::VecDeque;

use typed_arena::Arena;

use super::embed::IncludeTree;
use super::files::Files;
use super::kernel::{Kernels, read_kernels};
use super::lexer::Lexer;
use super::options::Options;
use super::preprocess::{Assumptions, Preprocessor};
use super::unit::Unit;
use super::{Error, Location, Program, Request, Source, limits};

/// Reads a program's kernels and prepares its text for embedding.
pub fn read(request: &Request) -> Result<Program, Error> {
    let options = Options::parse(request.options)?;
    let arena = Arena::new();
    let mut files = Files::new(Lexer::new(&arena), request.root, &options.include_folders);
    let in_options = Location { file: "build options".into(), line: 1 };
    let prelude = files.open(Source::Inline(&options.directives, &in_options))?;
    let sources = [prelude, files.open(request.source)?];

    let mut includes = IncludeTree::new(&sources);
    let mut kernels = Kernels::default();
    let (mut complete, mut any_valid, mut first_error) = (true, false, None);
    let (mut configurations, mut tokens_read) = (0, 0);
    // Breadth first: if a limit ends the search, each condition has been tried by itself.
    let mut untried = VecDeque::from([Assumptions::new()]);
    while configurations < limits::CONFIGURATIONS
        && tokens_read < limits::TOKENS_IN_ALL_CONFIGURATIONS
        && let Some(given) = untried.pop_front()
    {
        configurations += 1;
        let settled = given.len();
        let mut preprocessor = Preprocessor::new(&mut files, request.constants, given);
        let tokens = preprocessor.run(&sources);
        let ending = preprocessor.ending();
        let Preprocessor { assumptions, inclusions, pasted_unknown, .. } = preprocessor;
        includes.merge(&inclusions, &assumptions);
        for flipped in (settled..assumptions.len()).take(limits::CONFIGURATIONS) {
            if untried.len() <= limits::CONFIGURATIONS {
                let mut other = assumptions[..=flipped].to_vec();
                other[flipped].1 = true;
                untried.push_back(other);
            }
        }
        match tokens {
            Ok(tokens) => {
                tokens_read += tokens.len();
                let unit = Unit::parse(&tokens, &files)?;
                complete &= unit.complete && !pasted_unknown;
                any_valid = true;
                kernels.extend(read_kernels(&unit, &files, &ending));
            }
            Err(error) if error.exceeds_limit => return Err(error),
            // `#error` in one branch only means that such a device cannot build the program.
            Err(error) => _ = first_error.get_or_insert(error),
        }
    }
    if let (false, Some(error)) = (any_valid, first_error) {
        return Err(error);
    }
    if !untried.is_empty() || options.selects_cpp() {
        complete = false;
        kernels.trust_only_const();
    }
    Ok(Program {
        text: includes.flatten(&files),
        options: options.others.join(" "),
        files: files.paths,
        kernels: kernels.into_list(),
        complete,
    })
}
