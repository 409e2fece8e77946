//! What concerns all the instances of a generic graph together.

use syn::Error;

use crate::syntax::Graph;
use crate::tokens::{name_of, rust_name};

/// A type would take the place of such a name in every instance.
pub fn refuse_shadowed_types(graph: &Graph) -> Result<(), Error> {
    let parameters = graph.parameters.iter().map(|parameter| &parameter.name);
    let results = graph.results.iter().map(|result| &result.name);
    let mut names = graph.constants().map(|it| &it.name).chain(parameters).chain(results);
    match names.find(|name| graph.types.iter().any(|ty| name_of(&ty.name) == name_of(name))) {
        Some(name) => {
            let message = format!("`{name}` is a type of this graph already; choose another name");
            Err(Error::new(name.span(), message))
        }
        None => Ok(()),
    }
}

/// Gives each mistake once. Unless every instance has the same words for it, a note says with
/// which types it arises.
pub fn merge_errors(instances: &[Graph], errors: Vec<Vec<Error>>) -> Vec<Error> {
    let mut mistakes = Vec::<Mistake>::new();
    for (instance, errors) in errors.into_iter().enumerate() {
        for error in errors {
            match mistakes.iter_mut().find(|known| known.is_also(&error, instance)) {
                Some(known) => known.wordings.push((instance, error.to_string())),
                None => {
                    mistakes.push(Mistake { wordings: vec![(instance, error.to_string())], error })
                }
            }
        }
    }
    mistakes.sort_by_key(|mistake| mistake.error.span().start());
    mistakes.into_iter().map(|mistake| mistake.report(instances)).collect()
}

/// The errors that instances have at one place.
struct Mistake {
    /// The first of them.
    error: Error,
    wordings: Vec<(usize, String)>,
}

impl Mistake {
    fn is_also(&self, error: &Error, instance: usize) -> bool {
        self.error.span().start() == error.span().start()
            && self.wordings.iter().all(|(other, _)| *other != instance)
    }

    fn report(self, instances: &[Graph]) -> Error {
        let (first, message) = &self.wordings[0];
        if self.wordings.iter().filter(|(_, other)| other == message).count() == instances.len() {
            return self.error;
        }
        let types = instances[*first].chosen_types();
        let types: Vec<_> =
            types.map(|(name, ty)| format!("`{name}` is `{}`", rust_name(ty.number))).collect();
        let message = format!("{message}\nnote: this is where {}", types.join(" and "));
        // These tokens have both ends of its span.
        Error::new_spanned(self.error.to_compile_error(), message)
    }
}
