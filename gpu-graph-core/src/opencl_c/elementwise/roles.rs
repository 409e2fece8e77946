//! Sums up, for one parameter, what tracing has found.

use std::rc::Rc;

use super::super::types::{Shape, Space, Type};
use super::super::unit::{Function, Unit};
use super::accesses::{Sighting, Usage};
use super::tracer::TracedAccesses;
use crate::fusion::{AccessType, Footprint, MemoryAccess, ParameterUse, Sum};

/// Each costs every launch some time.
const MOST_ACCESSES: usize = 32;
/// What an argument of unknown size is counted as.
const LARGE_VALUE: usize = 128;

/// `None` if the parameter could not be read.
pub fn role<'a>(
    unit: &Unit<'_, 'a>,
    function: &Function<'a>,
    position: usize,
    findings: Option<&TracedAccesses<'a>>,
) -> Option<ParameterUse> {
    let parameter = &function.parameters[position];
    let (specifiers, declarator) = parameter.reading.as_ref()?;
    let ty = unit.names.complete(&declarator.ty);
    Some(match &ty.shape {
        Shape::Pointer(target) if target.space == Some(Space::Global) => {
            let is_volatile = parameter.tokens.clone().any(|at| unit.tokens.text(at) == "volatile");
            let findings = findings.filter(|all| !is_volatile && !all.untraced.contains(&position));
            let footprint = findings.and_then(|findings| {
                let own = findings.sightings.iter().filter(|each| each.parameter == position);
                let target = unit.names.complete(target);
                footprint(&own.collect::<Vec<_>>(), &target, &specifiers.type_name)
            });
            footprint.map_or(ParameterUse::Global, ParameterUse::Traced)
        }
        Shape::Pointer(_) | Shape::Array(..) | Shape::Image | Shape::Sampler => {
            ParameterUse::Other(size_of::<u64>())
        }
        Shape::Number(number)
            if number.lanes == 1
                && !number.scalar.is_float()
                && !ty.is_enum
                && !ty.alignment.unknown =>
        {
            ParameterUse::Integer(number.scalar)
        }
        _ => ParameterUse::Other(ty.layout().map_or(LARGE_VALUE, |layout| layout.size)),
    })
}

fn footprint(sightings: &[&Sighting], declared: &Type, type_name: &str) -> Option<Footprint> {
    let element_of = |ty: &Type| match (&ty.shape, &declared.shape) {
        // An attribute such as `ext_vector_type` makes another type of it.
        _ if ty.alignment.unknown => None,
        (Shape::Number(number), _) if !ty.is_enum => Some(AccessType::Number(*number)),
        (Shape::Number(_), _) if declared.is_enum => {
            Some(AccessType::Named(type_name.to_owned().into()))
        }
        (Shape::Record(ours), Shape::Record(theirs)) if Rc::ptr_eq(ours, theirs) => {
            Some(AccessType::Named(type_name.to_owned().into()))
        }
        _ => None,
    };
    let element = element_of(sightings.first().map_or(declared, |first| &first.ty))?;
    let mut accesses = Vec::<MemoryAccess>::new();
    for sighting in sightings {
        element_of(&sighting.ty)
            .filter(|ours| *ours == element && accesses.len() < MOST_ACCESSES)?;
        accesses.extend((!accesses.contains(&sighting.access)).then(|| sighting.access.clone()));
    }
    let is_number = matches!(element, AccessType::Number(_));
    let is_only_element = |sighting: &&Sighting| {
        let offset = &sighting.access.offset;
        sighting.is_plain && !offset.has_counter() && offset.base() == Sum::default()
    };
    Some(Footprint {
        fits_register: is_number && sightings.iter().all(is_only_element),
        can_seal: is_number && sightings.iter().all(|sighting| sighting.usage != Usage::Other),
        rereads: rereads(sightings),
        element,
        accesses: accesses.into(),
    })
}

fn rereads(sightings: &[&Sighting]) -> bool {
    let loads = sightings
        .iter()
        .filter(|sighting| !matches!(sighting.usage, Usage::Target { also_loads: false, .. }));
    let Some(last_load) = loads.map(|sighting| sighting.tokens.start).max() else { return false };
    let has_one_offset =
        sightings.iter().all(|each| each.access.offset == sightings[0].access.offset);
    sightings.iter().any(|store| match store.usage {
        Usage::Load => false,
        Usage::Target { end, .. } => {
            last_load >= end || store.may_recur || (store.is_in_loop && !has_one_offset)
        }
        Usage::Other => sightings.len() > 1 || store.may_recur,
    })
}
