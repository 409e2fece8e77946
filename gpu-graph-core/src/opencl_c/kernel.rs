//! What the reader reports about a kernel.

use std::fmt;

use super::Location;
use super::types::{Number, Scalar, Space};
use crate::fusion::Body;
use crate::wrapping::Outline;

/// A kernel, as all configurations see it.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// Its name.
    pub name: String,
    /// Each different signature that it has on some device. Never empty.
    pub signatures: Vec<Signature>,
    /// Its body for a fused kernel to call, or a phrase about the kernel that says why not.
    pub body: Result<Body, &'static str>,
    /// What a wrapper may do with it, or such a phrase that says why it can have none.
    pub outline: Result<Outline, &'static str>,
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
    /// Whether the reader has only seen it declared.
    pub is_prototype: bool,
}

/// A kernel's parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Its name, if it has one.
    pub name: String,
    /// Its whole declaration.
    pub declaration: String,
    /// Its type without qualifiers, pointers and arrays, and with typedefs unresolved. It is
    /// empty if it depends on the device.
    pub type_name: String,
    /// How it is passed.
    pub form: Form,
    /// The value, or what the pointer points to. For a pointer to arrays, their element.
    pub data: Data,
    /// What the kernel does to a buffer or an image.
    pub access: BufferEffect,
    /// Whether it is declared to point to `const`.
    pub is_const: bool,
    /// Whether it is proved that the kernel never mentions it, other than as `(void)name;`.
    pub is_unused: bool,
    /// False only if it is proved that the kernel never loads through it.
    pub may_load: bool,
}

/// How a parameter is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
pub enum BufferEffect {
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
        if self.type_name != other.type_name {
            self.type_name.clear();
        }
        self.is_const &= other.is_const;
        self.is_unused &= other.is_unused;
        self.may_load |= other.may_load;
        // A store that only some devices make can be overridden by an author who knows the device.
        self.access = match (&self.access, &other.access) {
            (BufferEffect::Reads, BufferEffect::Reads)
            | (BufferEffect::Writes(_), BufferEffect::Writes(_)) => return,
            (BufferEffect::MayWrite(at) | BufferEffect::Writes(at), _)
            | (_, BufferEffect::MayWrite(at) | BufferEffect::Writes(at)) => {
                BufferEffect::MayWrite(at.clone())
            }
        };
    }
}
