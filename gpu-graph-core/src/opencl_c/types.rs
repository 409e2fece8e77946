//! OpenCL C's types and their layout.

use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;

/// A built-in number type that has the same size on every device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the variants are OpenCL C's own names")]
pub enum Scalar {
    Char,
    Uchar,
    Short,
    Ushort,
    Int,
    Uint,
    Long,
    Ulong,
    Half,
    Float,
    Double,
}

impl Scalar {
    /// Each type with its name in OpenCL C, its name in Rust and its size.
    const TABLE: [(Self, &str, &str, usize); 11] = [
        (Self::Char, "char", "i8", 1),
        (Self::Uchar, "uchar", "u8", 1),
        (Self::Short, "short", "i16", 2),
        (Self::Ushort, "ushort", "u16", 2),
        (Self::Int, "int", "i32", 4),
        (Self::Uint, "uint", "u32", 4),
        (Self::Long, "long", "i64", 8),
        (Self::Ulong, "ulong", "u64", 8),
        (Self::Half, "half", "f16", 2),
        (Self::Float, "float", "f32", 4),
        (Self::Double, "double", "f64", 8),
    ];

    /// Every scalar type.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::TABLE.iter().map(|row| row.0)
    }

    /// Its name in OpenCL C.
    pub const fn name(self) -> &'static str {
        Self::TABLE[self as usize].1
    }

    /// The name of the matching Rust type.
    pub const fn rust_name(self) -> &'static str {
        Self::TABLE[self as usize].2
    }

    /// In bytes.
    pub const fn size(self) -> usize {
        Self::TABLE[self as usize].3
    }

    /// Whether it is `half`, `float` or `double`.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::Half | Self::Float | Self::Double)
    }

    /// Whether it holds no negative number.
    pub const fn is_unsigned(self) -> bool {
        matches!(self, Self::Uchar | Self::Ushort | Self::Uint | Self::Ulong)
    }
}

/// A scalar, or a vector of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Number {
    /// The type of each component.
    pub scalar: Scalar,
    /// 1 for a scalar.
    pub lanes: u8,
}

impl Number {
    /// The type that OpenCL C calls `name`, such as `uint` or `float4`.
    pub fn named(name: &str) -> Option<Self> {
        let (stem, lanes) = match name.as_bytes() {
            [stem @ .., b'1', b'6'] => (stem, 16),
            [stem @ .., digit @ (b'2' | b'3' | b'4' | b'8')] => (stem, digit - b'0'),
            stem => (stem, 1),
        };
        let scalar = match stem {
            b"char" => Scalar::Char,
            b"uchar" => Scalar::Uchar,
            b"short" => Scalar::Short,
            b"ushort" => Scalar::Ushort,
            b"int" => Scalar::Int,
            b"uint" => Scalar::Uint,
            b"long" => Scalar::Long,
            b"ulong" => Scalar::Ulong,
            b"half" => Scalar::Half,
            b"float" => Scalar::Float,
            b"double" => Scalar::Double,
            _ => return None,
        };
        Some(Self { scalar, lanes })
    }

    /// In bytes. Three components take the room of four.
    pub const fn size(self) -> usize {
        self.scalar.size() * (self.lanes as usize).next_power_of_two()
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.scalar.name())?;
        if self.lanes > 1 { self.lanes.fmt(f) } else { Ok(()) }
    }
}

/// Where a kernel's pointer points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// A buffer.
    Global,
    /// A buffer that no kernel can write.
    Constant,
    /// Memory of one work-group.
    Local,
}

#[derive(Clone, Debug, Default)]
pub(super) enum Shape<'a> {
    Void,
    Number(Number),
    /// `size_t` or another integer as wide as an address.
    Size,
    /// Any other number whose size the device chooses.
    DeviceNumber,
    Record(Rc<Record<'a>>),
    /// A struct that was named before it was defined.
    Forward(&'a str),
    Array(Rc<Type<'a>>, Option<usize>),
    Pointer(Rc<Type<'a>>),
    Function,
    Image,
    Sampler,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Type<'a> {
    pub shape: Shape<'a>,
    pub is_const: bool,
    pub space: Option<Space>,
    /// For an image: `write_only` or `read_write`.
    pub writable: bool,
    /// It has the size of its number, but the driver decides whether it has a sign.
    pub is_enum: bool,
    pub alignment: Alignment,
    /// How many types it is made of, one inside the other.
    pub depth: usize,
}

/// What `aligned` and `packed` attributes ask for.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Alignment {
    /// Replaces the type's own alignment.
    pub exactly: Option<usize>,
    pub at_least: usize,
    pub packed: bool,
    /// An attribute changes the layout in a way that the reader cannot work out.
    pub unknown: bool,
}

/// The alignment that `#pragma pack` allows a member.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Packing {
    #[default]
    Natural,
    AtMost(u8),
    Unknown,
}

impl Alignment {
    /// A typedef's `aligned` may lower the alignment too, and its `packed` is ignored.
    pub fn of_typedef(self) -> Self {
        let exactly = if self.at_least > 0 { Some(self.at_least) } else { self.exactly };
        Self { exactly, unknown: self.unknown, ..Self::default() }
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            exactly: self.exactly.or(other.exactly),
            at_least: self.at_least.max(other.at_least),
            packed: self.packed || other.packed,
            unknown: self.unknown || other.unknown,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub size: usize,
    align: usize,
}

#[derive(Debug)]
pub(super) struct Record<'a> {
    /// With those of its anonymous structs and unions.
    members: HashMap<&'a str, Type<'a>>,
    depth: usize,
    layout: Option<Layout>,
}

impl<'a> Record<'a> {
    pub fn new(
        members: Vec<(&'a str, Type<'a>)>,
        is_union: bool,
        alignment: Alignment,
        packing: Packing,
    ) -> Self {
        let start = Layout { size: 0, align: alignment.at_least.max(1) };
        let layout = members.iter().try_fold(start, |whole, (_, member)| {
            let Layout { size, mut align } = member.layout()?;
            if alignment.packed || member.alignment.packed {
                align = member.alignment.at_least.max(1);
            }
            match packing {
                Packing::Natural => {}
                Packing::AtMost(bytes) => align = align.min(bytes.into()),
                Packing::Unknown => return None,
            }
            let offset = if is_union { 0 } else { whole.size.checked_next_multiple_of(align)? };
            let size = whole.size.max(offset.checked_add(size)?);
            Some(Layout { size, align: whole.align.max(align) })
        });
        let layout = layout.filter(|_| !alignment.unknown).and_then(|Layout { size, align }| {
            Some(Layout { size: size.checked_next_multiple_of(align)?, align })
        });
        let depth = members.iter().map(|(_, ty)| ty.depth).max().unwrap_or(0);
        let mut by_name = HashMap::new();
        for (name, ty) in members {
            match (name, &ty.shape) {
                ("", Shape::Record(inner)) => by_name.extend(inner.members.clone()),
                _ => _ = by_name.insert(name, ty),
            }
        }
        Self { members: by_name, depth, layout }
    }

    pub fn member(&self, name: &str) -> Option<&Type<'a>> {
        self.members.get(name)
    }
}

impl<'a> Type<'a> {
    pub fn of(shape: Shape<'a>) -> Self {
        let depth = match &shape {
            Shape::Array(inner, _) | Shape::Pointer(inner) => inner.depth,
            Shape::Record(record) => record.depth,
            _ => 0,
        };
        // Walking or dropping a type recurses.
        if depth >= super::limits::NESTING {
            return Self::default();
        }
        Self { shape, depth: depth + 1, ..Self::default() }
    }

    /// The innermost element of an array, with the qualifiers of all levels; else the type itself.
    pub fn element(&self) -> Self {
        let Shape::Array(inner, _) = &self.shape else { return self.clone() };
        let inner = inner.element();
        Self {
            is_const: self.is_const || inner.is_const,
            space: self.space.or(inner.space),
            ..inner
        }
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self.shape, Shape::Pointer(_))
    }

    /// Whether nothing can be stored in it without a cast.
    pub fn is_read_only(&self) -> bool {
        let element = self.element();
        element.is_const || element.space == Some(Space::Constant)
    }

    /// What a pointer points to, or an array holds.
    pub fn target(&self) -> Option<Self> {
        match &self.shape {
            Shape::Pointer(target) => Some(Self::clone(target)),
            Shape::Array(item, _) => Some(Self {
                is_const: self.is_const || item.is_const,
                space: self.space.or(item.space),
                ..Self::clone(item)
            }),
            _ => None,
        }
    }

    pub fn layout(&self) -> Option<Layout> {
        let natural = match &self.shape {
            _ if self.alignment.unknown => return None,
            Shape::Number(number) => Layout { size: number.size(), align: number.size() },
            Shape::Record(record) => record.layout?,
            Shape::Array(item, length) => {
                let item = item.layout().filter(|item| item.size.is_multiple_of(item.align))?;
                Layout { size: item.size.checked_mul((*length)?)?, ..item }
            }
            _ => return None,
        };
        let align = self.alignment.exactly.unwrap_or(natural.align);
        Some(Layout { align: align.max(self.alignment.at_least), ..natural })
    }
}
