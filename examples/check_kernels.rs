//! Compares what the macro's reader makes of a folder of `.cl` files with what the driver does.
//!
//! Usage: `check_kernels DIR [BUILD OPTIONS]`. It descends into folders, and searches a file's own
//! folder and `DIR` for includes.

use std::error::Error;
use std::ffi::CString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs, io, ptr};

use cl3::program;
use gpu_graph::Context;
use gpu_graph_core::opencl_c::{
    self, Data, Form, Number, Parameter, Request, Signature, Source, Space,
};
use opencl3::error_codes::ClError;
use opencl3::kernel::{self as cl, Kernel};

/// A parameter as `clGetKernelArgInfo` gives it.
struct Declared {
    type_name: String,
    form: Form,
}

fn sources(folder: &Path, found: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let (is_folder, path) =
            entry.and_then(|entry| Ok((entry.file_type()?.is_dir(), entry.path())))?;
        if is_folder {
            sources(&path, found)?;
        } else if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cl")) {
            found.push(path);
        }
    }
    Ok(())
}

fn parameters(kernel: &Kernel) -> Result<Vec<Declared>, Box<dyn Error>> {
    let declared = (0..kernel.num_args()?).map(|index| {
        let type_name = kernel.get_arg_type_name(index)?;
        let has_access = kernel.get_arg_access_qualifier(index)? != cl::CL_KERNEL_ARG_ACCESS_NONE;
        let form = match kernel.get_arg_address_qualifier(index)? {
            _ if has_access && !type_name.ends_with('*') => Form::Image,
            _ if type_name == "sampler_t" => Form::Sampler,
            cl::CL_KERNEL_ARG_ADDRESS_GLOBAL => Form::Pointer(Space::Global),
            cl::CL_KERNEL_ARG_ADDRESS_CONSTANT => Form::Pointer(Space::Constant),
            cl::CL_KERNEL_ARG_ADDRESS_LOCAL => Form::Pointer(Space::Local),
            _ => Form::Value,
        };
        Ok(Declared { type_name, form })
    });
    declared.collect()
}

/// Each kernel's name and parameters, or the driver's first complaint.
type Kernels = Vec<(String, Vec<Declared>)>;

fn build(ctx: &Context, text: &[u8], options: &str) -> Result<Kernels, Box<dyn Error>> {
    let text = CString::new([text, b"\n"].concat())?;
    let (texts, mut status) = ([text.as_ptr()], 0);
    let library = cl3::load_library().as_ref().map_err(ToString::to_string)?;
    // opencl3 only takes UTF-8, and the driver must see the file as it is.
    let raw = library.clCreateProgramWithSource(
        ctx.as_raw(),
        1,
        texts.as_ptr(),
        ptr::null(),
        &mut status,
    );
    let raw = raw.filter(|_| status == 0).ok_or("the driver refuses the source")?;
    let options = CString::new(format!("{options} -cl-kernel-arg-info"))?;
    if program::build_program(raw, &[ctx.raw_device()], &options, None, ptr::null_mut()).is_err() {
        let log = String::from(
            program::get_program_build_info(raw, ctx.raw_device(), program::CL_PROGRAM_BUILD_LOG)
                .map_err(ClError)?,
        );
        return Err(log
            .lines()
            .find(|line| line.contains("error"))
            .unwrap_or("the build failed")
            .into());
    }
    let names = program::get_program_info(raw, program::CL_PROGRAM_KERNEL_NAMES).map(String::from);
    let names = names.unwrap_or_default();
    let kernels = names.split(';').filter(|name| !name.is_empty()).map(|name| {
        let kernel = cl3::kernel::create_kernel(raw, &CString::new(name)?).map_err(ClError)?;
        Ok((name.to_string(), parameters(&Kernel::new(kernel))?))
    });
    let kernels = kernels.collect();
    // SAFETY: this is the one reference, and nothing uses it afterwards.
    unsafe { program::release_program(raw) }.map_err(ClError)?;
    kernels
}

/// Drivers keep a typedef's name or resolve it, and spell pointers to arrays as they like.
fn agrees(ours: &Parameter, theirs: &Declared) -> bool {
    const QUALIFIERS: [&str; 7] =
        ["", "const", "volatile", "restrict", "read_only", "write_only", "read_write"];
    let words = theirs.type_name.split(|c: char| !c.is_alphanumeric() && c != '_');
    let is_noise = |word: &str| {
        QUALIFIERS.contains(&word) || word.starts_with("__") || word.parse::<u64>().is_ok()
    };
    let name = words.filter(|word| !is_noise(word)).collect::<Vec<_>>().join(" ");
    let name = name.replace("unsigned ", "u").replace("signed ", "");
    let same_name =
        name == ours.type_name || theirs.type_name.trim_end_matches(['*', ' ']) == ours.type_name;
    let same_type = match (Number::named(&name), ours.data) {
        (Some(number), Data::Number(read)) => number == read,
        (Some(_), Data::Record(_) | Data::Any) => false,
        _ => same_name || name.contains("unnamed") || name.contains("anonymous"),
    };
    // A driver that keeps the typedef of a sampler hides that it is one.
    let same_form =
        ours.form == theirs.form || (ours.form, theirs.form) == (Form::Sampler, Form::Value);
    (same_form || ours.form == Form::Unknown) && same_type
}

/// A kernel that differs between devices agrees if one of its signatures does.
fn disagreement(signatures: &[Signature], theirs: &[Declared]) -> Option<String> {
    let each = signatures.iter().map(|Signature { parameters: ours, .. }| {
        if ours.len() != theirs.len() {
            return Some(format!(
                "the reader finds {} parameters, the driver {}",
                ours.len(),
                theirs.len()
            ));
        }
        let (ours, theirs) =
            ours.iter().zip(theirs).find(|(ours, theirs)| !agrees(ours, theirs))?;
        Some(format!(
            "`{}` is {:?} of `{}` ({}) to the reader, and {:?} of `{}` to the driver",
            ours.declaration, ours.form, ours.type_name, ours.data, theirs.form, theirs.type_name
        ))
    });
    each.collect::<Option<Vec<_>>>()?.into_iter().next()
}

/// Returns the number of kernels and what the two sides disagree on.
fn compare(
    ctx: &Context,
    path: &Path,
    options: &str,
) -> Result<(usize, Vec<String>), Box<dyn Error>> {
    let root = env::current_dir()?;
    let read = opencl_c::read(&Request {
        source: Source::File(path),
        root: &root,
        options,
        constants: &[],
    });
    let built = build(ctx, &fs::read(path)?, options)?;
    let program = match read {
        Ok(program) => program,
        Err(error) => return Ok((built.len(), vec![format!("the reader refuses it: {error}")])),
    };
    let problems = built.iter().filter_map(|(name, theirs)| {
        let problem = match program.kernels.iter().find(|kernel| kernel.name == *name) {
            Some(kernel) => disagreement(&kernel.signatures, theirs)?,
            None => "the reader does not find it".into(),
        };
        Some(format!("{name}: {problem}"))
    });
    let mut problems: Vec<_> = problems.collect();
    // This is the text that a graph would embed.
    match build(ctx, program.text.as_bytes(), &program.options) {
        Ok(again) if again.len() == built.len() => {}
        Ok(again) => problems.push(format!("embedded, it has {} kernels", again.len())),
        Err(error) => problems.push(format!("embedded, it does not build: {error}")),
    }
    Ok((built.len(), problems))
}

fn run() -> Result<bool, Box<dyn Error>> {
    let mut arguments = env::args_os().skip(1);
    let folder = PathBuf::from(arguments.next().ok_or("usage: check_kernels DIR [BUILD OPTIONS]")?);
    let given: Vec<_> = arguments.map(|argument| argument.to_string_lossy().into_owned()).collect();
    let mut paths = Vec::new();
    sources(&folder, &mut paths)
        .map_err(|cause| format!("cannot read {}: {cause}", folder.display()))?;
    paths.sort();
    let ctx = Context::open()?;
    println!("device: {}", ctx.info());
    let include = |folder: &Path| match folder.display().to_string() {
        spaced if spaced.contains(' ') => format!("-I \"{spaced}\""),
        plain => format!("-I {plain}"),
    };
    let (mut kernels, mut disagreements) = (0, 0);
    for path in &paths {
        let options = format!(
            "{} {} {}",
            include(path.parent().unwrap_or(&folder)),
            given.join(" "),
            include(&folder)
        );
        match compare(&ctx, path, &options) {
            Ok((count, problems)) => {
                problems.iter().for_each(|problem| println!("{}: {problem}", path.display()));
                (kernels, disagreements) = (kernels + count, disagreements + problems.len());
            }
            Err(cause) => println!("left out {}: {cause}", path.display()),
        }
    }
    println!("{kernels} kernels compared, {disagreements} disagreements");
    Ok(disagreements == 0)
}

fn main() -> ExitCode {
    let outcome = run().inspect_err(|error| eprintln!("error: {error}"));
    if outcome.is_ok_and(|agreed| agreed) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
