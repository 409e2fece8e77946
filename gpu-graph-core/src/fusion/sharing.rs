//! How the members of a group use one buffer.

use super::outlook::Pattern;
use super::{AccessType, FusionStep, ParameterUse};

#[derive(Clone, Default)]
pub(super) struct Sharing {
    is_written: bool,
    first_user: Option<usize>,
    has_several_users: bool,
    /// The first member whose accesses are unknown.
    untraced: Option<usize>,
    needs_memory: bool,
    /// Each once.
    elements: Vec<AccessType>,
    /// Each once, with the first member that has it.
    patterns: Vec<(Pattern, usize)>,
}

impl Sharing {
    pub fn add(&mut self, place: usize, step: &FusionStep, role: &ParameterUse, writes: bool) {
        self.is_written |= writes;
        self.has_several_users |= *self.first_user.get_or_insert(place) != place;
        let Some(footprint) = role.footprint() else {
            self.untraced.get_or_insert(place);
            return;
        };
        self.needs_memory |= !footprint.fits_register;
        if !self.elements.contains(&footprint.element) {
            self.elements.push(footprint.element.clone());
        }
        for access in footprint.accesses.iter() {
            let pattern = Pattern::new(access, step.arguments());
            if self.patterns.iter().all(|(known, _)| *known != pattern) {
                self.patterns.push((pattern, place));
            }
        }
    }

    /// Whether the order of the members matters to it.
    pub fn is_contested(&self) -> bool {
        self.is_written && self.has_several_users
    }

    /// A member that is unlikely to keep to the same elements as the others.
    pub fn stray(&self, steps: &[FusionStep]) -> Option<usize> {
        self.untraced.or_else(|| {
            let (first, place) = self.patterns.first()?;
            let dimensions = steps[*place].launch()?.size.dimensions;
            let mut patterns = self.patterns.iter();
            patterns.find(|(other, _)| !other.may_agree_with(first, dimensions)).map(|p| p.1)
        })
    }

    /// A compiler may then take it that the accesses never overlap.
    pub fn has_several_types(&self) -> bool {
        self.elements.len() > 1
    }

    pub fn has_named_type(&self) -> bool {
        self.elements.iter().any(|element| matches!(element, AccessType::Named(_)))
    }

    /// Whether each work-item has one element of it.
    pub fn fits_register(&self, steps: &[FusionStep]) -> bool {
        !self.needs_memory && self.elements.len() == 1 && self.stray(steps).is_none()
    }
}
