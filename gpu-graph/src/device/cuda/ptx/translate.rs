//! Checks a module that was compiled for OpenCL, and rewrites it for CUDA.

use std::collections::{HashMap, HashSet};

use super::parameters::{self, PtxParameter};
use super::syntax::{PtxFunction, PtxItem, PtxModule, Unknown, words};
use super::{early, range};

/// The only function that CUDA's driver provides.
const PRINT: &str = "vprintf";

#[derive(Debug)]
pub struct Translation {
    pub text: String,
    /// By name. A kernel that takes images is not in the text, and has `None`.
    pub kernels: HashMap<String, Option<EntryPoint>>,
    pub prints: bool,
    /// Whether any function was not inlined.
    pub has_calls: bool,
}

/// What a launch must know of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EntryPoint {
    /// A [`Range`](range::Range) follows them.
    pub parameters: Vec<PtxParameter>,
    /// The name of a twin that may be [launched early](early).
    pub twin: Option<String>,
    pub has_loops: bool,
}

pub fn translate(text: &str) -> Result<Translation, Unknown> {
    let mut module = PtxModule::parse(text)?;
    let mut kernels = remove_images(&mut module);
    let defined = module.functions().filter(|function| function.body.is_some());
    let defined: HashSet<_> = defined.map(|function| function.name.clone()).collect();
    let prints = check_calls(&module, &defined)?;
    if prints {
        check_formats(&module)?;
    }
    let has_calls =
        module.functions().flat_map(PtxFunction::instructions).any(|it| it.verb() == "call");
    let takes_constants = module
        .functions()
        .flat_map(|function| &function.parameters)
        .any(|it| parameters::points_to(it, ".const"));
    let passes_range = module.functions().any(|it| !it.is_kernel && range::is_read_by(it));

    let mut items = vec![PtxItem::Variable(parameters::POOL.into())];
    for mut item in std::mem::take(&mut module.items) {
        if takes_constants {
            make_constants_global(&mut item);
        }
        let PtxItem::Function(mut function) = item else {
            items.push(item);
            continue;
        };
        if !defined.contains(&function.name) {
            // Without `.extern`, CUDA's driver crashes on a function that has no body.
            if function.name == PRINT {
                let heading = format!(".extern {}", function.heading.replace(".extern", ""));
                items.push(PtxItem::Function(PtxFunction { heading, ..function }));
            }
            continue;
        }
        let parameters =
            function.is_kernel.then(|| parameters::lower(&mut function)).transpose()?;
        range::rename(&mut function)?;
        if passes_range {
            range::pass_on(&mut function, |name| defined.contains(name));
        }
        if let Some(parameters) = parameters.filter(|_| function.body.is_some()) {
            // The linker drops a kernel that is not visible.
            function.heading = ".visible .entry".into();
            let has_early_launch = module.architecture >= early::FIRST_ARCHITECTURE;
            let twin = has_early_launch.then(|| early::twin(&function)).flatten();
            let has_loops = !early::loops(&function).is_empty();
            let entry =
                EntryPoint { parameters, twin: twin.as_ref().map(|it| it.name.clone()), has_loops };
            kernels.insert(function.name.clone(), Some(entry));
            items.extend(twin.map(PtxItem::Function));
        }
        items.push(PtxItem::Function(function));
    }
    Ok(Translation { text: PtxModule { items, ..module }.to_string(), kernels, prints, has_calls })
}

/// Leaves out all that has to do with images, so that the program's other kernels still load.
/// Returns the kernels that are gone.
fn remove_images(module: &mut PtxModule) -> HashMap<String, Option<EntryPoint>> {
    let is_opaque =
        |text: &str| words(text).any(|it| matches!(it, ".texref" | ".surfref" | ".samplerref"));
    module.items.retain(|item| !matches!(item, PtxItem::Variable(text) if is_opaque(text)));
    let mut gone = HashSet::new();
    let uses_images = |function: &PtxFunction, gone: &HashSet<String>| {
        function.parameters.iter().any(|parameter| is_opaque(parameter))
            || function.instructions().any(|it| {
                matches!(it.verb(), "tex" | "tld4" | "txq" | "suld" | "sust" | "suq")
                    || it.callee().is_some_and(|callee| gone.contains(callee))
            })
    };
    while let Some(next) =
        module.functions().find(|it| !gone.contains(&it.name) && uses_images(it, &gone))
    {
        gone.insert(next.name.clone());
    }
    module.items.retain(|item| !matches!(item, PtxItem::Function(it) if gone.contains(&it.name)));
    gone.into_iter().map(|name| (name, None)).collect()
}

/// Returns whether anything prints.
fn check_calls(module: &PtxModule, defined: &HashSet<String>) -> Result<bool, Unknown> {
    let callees =
        module.functions().flat_map(PtxFunction::instructions).filter_map(|it| it.callee());
    let mut outside = callees.filter(|callee| !defined.contains(*callee)).peekable();
    let prints = outside.peek().is_some();
    match outside.find(|callee| *callee != PRINT) {
        Some(callee) => Err(format!("a call of `{callee}`, which it does not define")),
        None => Ok(prints),
    }
}

/// CUDA's `printf` has no vectors, and would print one as something else.
fn check_formats(module: &PtxModule) -> Result<(), Unknown> {
    for item in &module.items {
        let PtxItem::Variable(variable) = item else { continue };
        let Some((_, bytes)) = variable.split_once('=').filter(|it| it.0.contains("$_str")) else {
            continue;
        };
        let bytes: Vec<u8> = words(bytes).filter_map(|byte| byte.parse().ok()).collect();
        let format = String::from_utf8_lossy(&bytes);
        let is_vector = |rest: &str| {
            rest.trim_start_matches(|c: char| c.is_ascii_digit() || "+-#. ".contains(c))
                .strip_prefix('v')
                .is_some_and(|lanes| lanes.starts_with(|c: char| c.is_ascii_digit()))
        };
        if format.replace("%%", "").split('%').skip(1).any(is_vector) {
            return Err(format!("a vector in the `printf` format {format:?}"));
        }
    }
    Ok(())
}

/// A buffer cannot be bound to CUDA's constant memory. A `__constant` pointer may point to a
/// buffer or to a variable, so the variables move too.
fn make_constants_global(item: &mut PtxItem) {
    match item {
        PtxItem::Variable(text) if words(text).take(2).any(|word| word == ".const") => {
            *text = text.replacen(".const", ".global", 1);
        }
        PtxItem::Function(function) => function.instructions_mut().for_each(|it| {
            it.replace("const", if it.verb() == "ld" { "global.nc" } else { "global" });
        }),
        _ => {}
    }
}
