//! What the reader reports about a kernel.

use std::collections::HashMap;
use std::fmt;

use super::Location;
use super::access::Analysis;
use super::declarations::constant;
use super::effect::{Effect, Write};
use super::elementwise::{Copier, Ending, Obstacle};
use super::files::Files;
use super::lexer::spell;
use super::types::{Number, Scalar, Shape, Space, Type};
use super::unit::{Function, Unit};
use crate::fusion::Body;

/// A kernel, as all configurations see it.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// Its name.
    pub name: String,
    /// Each different signature that it has on some device. Never empty.
    pub signatures: Vec<Signature>,
    /// Its body for a fused kernel to call, or a phrase about the kernel that says why not.
    pub body: Result<Body, &'static str>,
}

/// A kernel in one configuration. Prints as its declaration, with macros expanded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    /// The kernel's name.
    pub name: String,
    /// Where that stands.
    pub location: Location,
    /// In order.
    pub parameters: Vec<Parameter>,
    /// Its `reqd_work_group_size`, if it has one whose value is known.
    pub required_group: Option<[usize; 3]>,
}

/// A kernel's parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Its name, if it has one.
    pub name: String,
    /// Its whole declaration.
    pub declaration: String,
    /// Its type without qualifiers, pointers and arrays, and with typedefs unresolved.
    pub type_name: String,
    /// How it is passed.
    pub form: Form,
    /// The value, or what the pointer points to. For a pointer to arrays, their element.
    pub data: Data,
    /// What the kernel does to a buffer or an image.
    pub access: Access,
    /// Whether it is declared to point to `const`.
    pub is_const: bool,
    /// Whether it is proved that the kernel never mentions it, other than as `(void)name;`.
    pub is_unused: bool,
    /// False only if it is proved that the kernel never loads through it.
    pub may_load: bool,
}

/// How a parameter is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// By value.
    Value,
    /// As a pointer.
    Pointer(Space),
    /// As an image.
    Image,
    /// As a sampler.
    Sampler,
    /// Only the driver can say.
    Unknown,
}

/// The type of a value or of a buffer's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Data {
    /// A scalar, vector or enum.
    Number(Number),
    /// A struct or union of this many bytes.
    Record(usize),
    /// `void`, which any buffer matches.
    Any,
    /// Only the device can say.
    Unknown {
        /// Whether it is certain to be a struct or a union.
        is_record: bool,
    },
}

impl Data {
    /// In bytes, if it is known.
    pub const fn size(self) -> Option<usize> {
        match self {
            Self::Number(number) => Some(number.size()),
            Self::Record(size) => Some(size),
            Self::Any | Self::Unknown { .. } => None,
        }
    }
}

impl fmt::Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "`{number}`, {} bytes", number.size()),
            Self::Record(size) => write!(f, "{size} bytes"),
            Self::Any | Self::Unknown { .. } => f.write_str("no plain data"),
        }
    }
}

/// What is known of a Rust type that a buffer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    /// In bytes.
    pub size: usize,
    /// What it is made of, if it is a number, a vector or an array of them.
    pub scalar: Option<Scalar>,
}

impl Element {
    /// Whether a kernel may see such a buffer as one of `data`. Numbers may be grouped differently
    /// on the two sides, as long as the groups line up; a struct must have the same size.
    pub const fn fits(self, data: Data) -> bool {
        match (data, self.scalar) {
            (Data::Number(number), Some(scalar)) => {
                let size = number.size();
                scalar as u8 == number.scalar as u8
                    && (self.size.is_multiple_of(size) || size.is_multiple_of(self.size))
            }
            _ => match data.size() {
                Some(size) => size == self.size,
                None => true,
            },
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scalar {
            Some(scalar) if scalar.size() == self.size => write!(f, "`{}`", scalar.rust_name()),
            Some(scalar) => write!(f, "{} bytes of `{}` each", self.size, scalar.rust_name()),
            None => write!(f, "{} bytes each", self.size),
        }
    }
}

/// What a kernel does to a buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Access {
    /// It certainly does not write it.
    Reads,
    /// The reader loses sight of the pointer here.
    MayWrite(Location),
    /// It stores here.
    Writes(Location),
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameters: Vec<_> = self.parameters.iter().map(|p| p.declaration.as_str()).collect();
        write!(f, "kernel void {}({})", self.name, parameters.join(", "))
    }
}

impl Kernel {
    /// What holds for a call with this many arguments on every device where it could be valid.
    pub fn signature_for(&self, arguments: usize) -> Option<Signature> {
        let mut candidates = self.signatures.iter().filter(|s| s.parameters.len() == arguments);
        let mut common = candidates.next()?.clone();
        for other in candidates {
            common.required_group.take_if(|group| Some(*group) != other.required_group);
            common.parameters.iter_mut().zip(&other.parameters).for_each(|(a, b)| a.widen(b));
        }
        Some(common)
    }
}

impl Parameter {
    /// Keeps only what also holds for `other`.
    fn widen(&mut self, other: &Self) {
        self.form = match (self.form, other.form) {
            (a, b) if a == b => a,
            (Form::Pointer(a), Form::Pointer(b)) if a != Space::Local && b != Space::Local => {
                Form::Pointer(Space::Global)
            }
            _ => Form::Unknown,
        };
        if self.data != other.data {
            let is_record =
                |data| matches!(data, Data::Record(_) | Data::Unknown { is_record: true });
            self.data = Data::Unknown { is_record: is_record(self.data) && is_record(other.data) };
        }
        self.is_const &= other.is_const;
        self.is_unused &= other.is_unused;
        self.may_load |= other.may_load;
        // A store that only some devices make can be overridden by an author who knows the device.
        self.access = match (&self.access, &other.access) {
            (Access::Reads, Access::Reads) | (Access::Writes(_), Access::Writes(_)) => return,
            (Access::MayWrite(at) | Access::Writes(at), _)
            | (_, Access::MayWrite(at) | Access::Writes(at)) => Access::MayWrite(at.clone()),
        };
    }
}

/// Gathers the signatures of all configurations.
#[derive(Default)]
pub(super) struct Kernels {
    list: Vec<Kernel>,
    by_name: HashMap<String, usize>,
}

impl Kernels {
    pub fn extend(&mut self, readings: Vec<(Signature, Result<Body, Obstacle>)>) {
        for (signature, body) in readings {
            let index = *self.by_name.entry(signature.name.clone()).or_insert_with_key(|name| {
                self.list.push(Kernel {
                    name: name.clone(),
                    signatures: Vec::new(),
                    body: body.clone(),
                });
                self.list.len() - 1
            });
            if self.list[index].body != body {
                self.list[index].body = Err("differs from device to device");
            }
            if !self.list[index].signatures.contains(&signature) {
                self.list[index].signatures.push(signature);
            }
        }
    }

    /// For a program that was not read in full: what is not `const` may be written.
    pub fn trust_only_const(&mut self) {
        self.list.iter_mut().for_each(|kernel| kernel.body = Err("could not be read in full"));
        for signature in self.list.iter_mut().flat_map(|kernel| &mut kernel.signatures) {
            for parameter in &mut signature.parameters {
                (parameter.is_unused, parameter.may_load) = (false, true);
                let is_buffer = parameter.form == Form::Pointer(Space::Global);
                if is_buffer && !parameter.is_const && parameter.access == Access::Reads {
                    parameter.access = Access::MayWrite(signature.location.clone());
                }
            }
        }
    }

    pub fn into_list(self) -> Vec<Kernel> {
        self.list
    }
}

pub(super) fn read_kernels(
    unit: &Unit,
    files: &Files,
    ending: &Ending,
) -> Vec<(Signature, Result<Body, Obstacle>)> {
    let mut copier = Copier::new(unit, ending);
    let mut analysis = Analysis::new(unit);
    let locate = |at: usize| files.locate(&unit.tokens.all[at]);
    let kernels = unit.functions.iter().enumerate().filter(|(_, function)| function.is_kernel);
    let signatures = kernels.map(|(index, function)| {
        let parameters = function.parameters.iter().enumerate().map(|(position, declared)| {
            let (name, type_name, ty) = match &declared.reading {
                Some((specifiers, declarator)) => {
                    (declarator.name, specifiers.type_name.clone(), declarator.ty.clone())
                }
                None => Default::default(),
            };
            let element = unit.names.complete(&ty.target().unwrap_or_else(|| ty.clone()).element());
            let form = form(&ty, &element);
            let is_unused = name.is_some_and(|name| !is_mentioned(unit, function, name));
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
                    Write::Never => Access::Reads,
                    Write::Possible(at) => Access::MayWrite(locate(at)),
                    Write::Seen(at) => Access::Writes(locate(at)),
                },
                is_const: element.is_read_only(),
                is_unused: is_unused && effect.write == Write::Never,
                may_load: effect.may_load,
            }
        });
        let signature = Signature {
            name: unit.tokens.text(function.name).into(),
            location: locate(function.name),
            parameters: parameters.collect(),
            required_group: required_group(unit, function),
        };
        (signature, copier.copy(index))
    });
    signatures.collect()
}

/// Goes by spelling alone, so that no mistake about scopes can hide a use.
fn is_mentioned(unit: &Unit, function: &Function, name: usize) -> bool {
    let (tokens, name) = (&unit.tokens, unit.tokens.text(name));
    let is_member = |at| matches!(tokens.before(at), "." | "->");
    let is_discarded = |at: usize| {
        let around: [_; 5] = std::array::from_fn(|n| tokens.text((at + n).wrapping_sub(3)));
        matches!(around, ["(", "void", ")", _, ";"])
    };
    function.body.clone().any(|at| tokens.text(at) == name && !is_member(at) && !is_discarded(at))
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
