//! Random text from rules, in which `$X` stands for one of the choices of rule `X`.

use fastrand::Rng;

/// Each rule's first choice must lead to an end, since it is the one taken at the greatest depth.
pub struct Grammar(pub &'static [(char, &'static [&'static str])]);

impl Grammar {
    pub fn expand(&self, template: &str, depth: usize, random: &mut Rng) -> String {
        let mut pieces = template.split('$');
        let mut text = pieces.next().unwrap().to_owned();
        for piece in pieces {
            let (_, choices) = self.0.iter().find(|(name, _)| piece.starts_with(*name)).unwrap();
            let is_leaf = choices.iter().all(|choice| !choice.contains('$'));
            let is_free = is_leaf || (depth > 0 && random.u8(..4) > 0);
            let choice = choices[if is_free { random.usize(..choices.len()) } else { 0 }];
            text += &self.expand(choice, depth.saturating_sub(1), random);
            text += &piece[1..];
        }
        text
    }
}
