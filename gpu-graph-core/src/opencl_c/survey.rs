//! Describes the kernels of each configuration, and gathers those of all.

use std::collections::{HashMap, HashSet};

use super::access::Analysis;
use super::effect::{Effect, Write};
use super::elementwise::{Copier, FusionObstacle};
use super::expression::constant;
use super::files::Files;
use super::kernel::{BufferEffect, Data, Form, Kernel, Parameter, Signature};
use super::lexer::spell;
use super::options::Options;
use super::outline::Outliner;
use super::preprocess::Ending;
use super::types::{Shape, Space, Type};
use super::unit::{Function, Unit};
use super::{Constant, Unseen};
use crate::fusion::Body;
use crate::wrapping::Outline;

#[derive(Default)]
pub(super) struct Survey {
    kernels: Vec<Kernel>,
    by_name: HashMap<String, usize>,
    /// Names that may be those of kernels which some configuration could not read.
    unread: HashSet<String>,
}

impl Survey {
    pub fn add(
        &mut self,
        unit: &Unit,
        files: &Files,
        ending: &Ending,
        options: &Options,
        constants: &[Constant],
    ) {
        let (mut analysis, mut copier) = (Analysis::new(unit), Copier::new(unit, ending, options));
        let outliner = Outliner::new(unit, ending, options, constants);
        let kernels = (0..unit.functions.len()).filter(|&index| unit.functions[index].is_kernel);
        for index in kernels.take_while(|_| !unit.tokens.is_exhausted()) {
            let signature = signature(unit, files, index, &mut analysis);
            let outline = outliner.outline(index, &signature);
            self.add_reading(signature, copier.copy(index), outline);
        }
        if !unit.complete {
            let unread = unit.outer_names.iter().filter(|name| !unit.by_name.contains_key(*name));
            self.unread.extend(unread.map(|&name| name.into()));
        }
    }

    fn add_reading(
        &mut self,
        signature: Signature,
        body: Result<Body, FusionObstacle>,
        outline: Result<Outline, FusionObstacle>,
    ) {
        let index = *self.by_name.entry(signature.name.clone()).or_insert_with_key(|name| {
            let (name, body, outline) = (name.clone(), body.clone(), outline.clone());
            self.kernels.push(Kernel { name, signatures: Vec::new(), body, outline });
            self.kernels.len() - 1
        });
        let kernel = &mut self.kernels[index];
        if kernel.body != body {
            let common =
                kernel.body.as_ref().ok().zip(body.ok()).and_then(|(a, b)| a.common_with(b));
            kernel.body = common.ok_or("differs from device to device");
        }
        match (&mut kernel.outline, outline) {
            (Err(_), _) => {}
            (Ok(ours), Ok(theirs))
                if (&ours.parameters, ours.conduct) == (&theirs.parameters, theirs.conduct) =>
            {
                ours.rounding = ours.rounding.and(theirs.rounding);
            }
            (ours, theirs) => *ours = theirs.and(Err("differs from device to device")),
        }
        if !kernel.signatures.contains(&signature) {
            kernel.signatures.push(signature);
        }
    }

    pub fn into_kernels(mut self, is_read_in_full: bool, unseen: Unseen) -> Vec<Kernel> {
        for kernel in &mut self.kernels {
            if !is_read_in_full || unseen.bodies || self.unread.contains(&kernel.name) {
                trust_only_const(kernel);
            }
            if unseen.bodies || unseen.options {
                leave_to_second_reading(kernel, unseen.bodies);
            }
        }
        self.kernels
    }
}

/// For a kernel that was not read in full: what is not `const` may be written.
fn trust_only_const(kernel: &mut Kernel) {
    kernel.body = Err("could not be read in full");
    kernel.outline = Err("could not be read in full");
    for signature in &mut kernel.signatures {
        for parameter in &mut signature.parameters {
            (parameter.is_unused, parameter.may_load) = (false, true);
            let is_buffer = parameter.form == Form::Pointer(Space::Global);
            if is_buffer && !parameter.is_const && parameter.access == BufferEffect::Reads {
                parameter.access = BufferEffect::MayWrite(signature.location.clone());
            }
        }
    }
}

/// Keeps only what calls are checked against. The reading of the real text must confirm that.
fn leave_to_second_reading(kernel: &mut Kernel, is_prototype: bool) {
    const REASON: &str = "is only read in full when the graph is built";
    (kernel.body, kernel.outline) = (Err(REASON), Err(REASON));
    for signature in &mut kernel.signatures {
        signature.is_prototype = is_prototype;
        signature.parameters.iter_mut().for_each(|it| (it.is_unused, it.may_load) = (false, true));
    }
}

fn signature(unit: &Unit, files: &Files, index: usize, analysis: &mut Analysis) -> Signature {
    let function = &unit.functions[index];
    let locate = |at: usize| files.locate(&unit.tokens.all[at]);
    let mentioned = mentioned_names(unit, function);
    let parameters = function.parameters.iter().enumerate().map(|(position, declared)| {
        let (name, type_name, ty) = match &declared.reading {
            Some((specifiers, declarator)) => {
                (declarator.name, specifiers.type_name.clone(), declarator.ty.clone())
            }
            None => Default::default(),
        };
        let element = unit.names.complete(&ty.target().unwrap_or_else(|| ty.clone()).element());
        let form = form(&ty, &element);
        let is_unused = function.mystery.is_none()
            && name.is_some_and(|name| !mentioned.contains(unit.tokens.text(name)));
        let effect = match form {
            Form::Pointer(Space::Global) => analysis.effect(index, position),
            Form::Image if ty.writable => Effect::update(declared.tokens.start),
            Form::Unknown => Effect::doubt(function.name),
            _ if is_unused => Effect::NONE,
            _ => Effect::LOAD,
        };
        Parameter {
            name: name.map_or("", |at| unit.tokens.text(at)).into(),
            declaration: spell(&unit.tokens.all[declared.tokens.clone()]),
            type_name,
            form,
            data: data(&element),
            access: match effect.write {
                Write::Never => BufferEffect::Reads,
                Write::Possible(at) => BufferEffect::MayWrite(locate(at)),
                Write::Seen(at) => BufferEffect::Writes(locate(at)),
            },
            is_const: element.is_read_only(),
            is_unused: is_unused && effect.write == Write::Never,
            may_load: effect.may_load,
        }
    });
    Signature {
        name: unit.tokens.text(function.name).into(),
        location: locate(function.name),
        parameters: parameters.collect(),
        required_group: required_group(unit, function),
        is_prototype: false,
    }
}

/// Goes by spelling alone, so that no mistake about scopes can hide a use.
fn mentioned_names<'a>(unit: &Unit<'_, 'a>, function: &Function) -> HashSet<&'a str> {
    let tokens = &unit.tokens;
    let is_member = |at| matches!(tokens.before(at), "." | "->");
    let is_discarded = |at: usize| {
        tokens.text(at + 1) == ";"
            && [3, 2, 1].map(|back| tokens.text(at.wrapping_sub(back))) == ["(", "void", ")"]
    };
    let names = function.body.clone().filter(|&at| tokens.is_identifier(at));
    names.filter(|&at| !is_member(at) && !is_discarded(at)).map(|at| tokens.text(at)).collect()
}

fn form(ty: &Type, element: &Type) -> Form {
    match ty.shape {
        Shape::Pointer(_) | Shape::Array(..) => element.space.map_or(Form::Unknown, Form::Pointer),
        Shape::Number(_) | Shape::Size | Shape::DeviceNumber | Shape::Record(_) => Form::Value,
        Shape::Image => Form::Image,
        Shape::Sampler => Form::Sampler,
        Shape::Void | Shape::Forward(_) | Shape::Function | Shape::Unknown => Form::Unknown,
    }
}

fn data(element: &Type) -> Data {
    match (&element.shape, element.layout()) {
        (Shape::Number(number), Some(_)) => Data::Number(*number),
        (Shape::Record(_), Some(layout)) => Data::Record(layout.size),
        (Shape::Void | Shape::Image | Shape::Sampler, _) => Data::Any,
        (shape, _) => {
            Data::Unknown { is_record: matches!(shape, Shape::Record(_) | Shape::Forward(_)) }
        }
    }
}

fn required_group(unit: &Unit, function: &Function) -> Option<[usize; 3]> {
    let tokens = &unit.tokens;
    let is_attribute = |&at: &usize| tokens.text(at).trim_matches('_') == "reqd_work_group_size";
    let sizes = tokens.split(tokens.inside(function.heading.clone().find(is_attribute)? + 1)?, ",");
    let sizes: Option<Vec<_>> = sizes.into_iter().map(|size| constant(tokens, size)).collect();
    sizes?.try_into().ok()
}
