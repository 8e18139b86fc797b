//! Integers as small sets.

/// The positions of the bits that are set, lowest first.
#[inline]
pub fn set_bits(set: impl Into<u128>) -> impl Iterator<Item = usize> + Clone {
    let mut rest = set.into();
    std::iter::from_fn(move || {
        let position = (rest != 0).then(|| rest.trailing_zeros() as usize)?;
        rest &= rest - 1;
        Some(position)
    })
}
