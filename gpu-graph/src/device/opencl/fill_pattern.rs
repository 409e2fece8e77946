//! What `clEnqueueFillBuffer` is given to repeat.

/// Its driver takes up to twelve times as long with another size.
pub const FASTEST_ON_NVIDIA: usize = 16;
const LONGEST: usize = 128;

#[derive(Debug)]
pub struct FillPattern {
    repeated: [u8; LONGEST],
    len: usize,
}

impl FillPattern {
    /// For a range of whole elements, as near to the `preferred` size as that allows. `None` if the
    /// element repeats nothing that the driver accepts.
    pub fn new(
        element: &[u8],
        [offset, bytes]: [usize; 2],
        preferred: Option<usize>,
    ) -> Option<Self> {
        let largest_factor = |number: usize| 1 << (number | LONGEST).trailing_zeros();
        let repeats = |&size: &usize| element[size..] == element[..element.len() - size];
        let own = Some(largest_factor(element.len())).filter(repeats)?;
        let len = preferred.map_or(own, |preferred| match preferred < own {
            true => Some(preferred).filter(repeats).unwrap_or(own),
            false => preferred.min(largest_factor(offset | bytes)).max(own),
        });
        let mut repeated = [0; LONGEST];
        repeated[..len]
            .iter_mut()
            .zip(element[..own].iter().cycle())
            .for_each(|(to, &it)| *to = it);
        Some(Self { repeated, len })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.repeated[..self.len]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_as_near_to_the_preferred_size_as_the_range_and_the_element_allow() {
        let counting: Vec<u8> = (0..32).collect();
        let cases: [(&[u8], _, _); 7] = [
            (&[7], [32, 64], Some(16)),
            (&[7], [4, 64], Some(4)),
            (&[1, 2], [0, 6], Some(2)),
            (&[7; 12], [48, 96], Some(16)),
            (&[7; 256], [0, 256], Some(16)),
            (&counting, [0, 64], Some(32)),
            (&counting[..12], [0, 48], None),
        ];
        for (element, range, len) in cases {
            let pattern = FillPattern::new(element, range, Some(16));
            let want = len.map(|len| Vec::from_iter(element.iter().copied().cycle().take(len)));
            assert_eq!(pattern.map(|it| it.bytes().to_vec()), want, "{element:?} {range:?}");
        }
    }

    #[test]
    fn with_no_preference_it_is_the_longest_start_of_the_element() {
        let len = |element: &[u8]| FillPattern::new(element, [0, 768], None).map(|it| it.len);
        assert_eq!([len(&[7]), len(&[7; 12]), len(&[7; 256])], [1, 4, 128].map(Some));
    }
}
