//! Combining two selections. A *patch* is a connected set of classes on which they disagree, so what is chosen in one
//! patch changes the cost of no other.

use egg::Id;

use super::extract::Selection;

/// The classes that `other` needs in the patches where it is cheaper than `own`.
pub(super) fn better_patches(own: &Selection, other: &Selection) -> Vec<Id> {
    let size = own.choices.len();
    let is_one_sided = |id: Id| own.is_live(id) != other.is_live(id);
    let differs = |&id: &Id| is_one_sided(id) || (own.is_live(id) && own.pick(id) != other.pick(id));
    let mut disputed: Vec<Id> = (0..size).map(Id::from).filter(differs).collect();
    // A patch is led by its newest class, which holds what the patch gains.
    let (mut leaders, mut gains) = (Vec::from_iter((0..size).map(Id::from)), vec![0; size]);
    for &id in &disputed {
        let sides = [(own.is_live(id), own.chosen(id), 1), (other.is_live(id), other.chosen(id), -1)];
        for (_, (price, operands), sign) in sides.into_iter().filter(|side| side.0) {
            gains[usize::from(id)] += price * sign;
            for &operand in operands.iter().filter(|&&operand| is_one_sided(operand)) {
                let patch = leader(&mut leaders, operand);
                leaders[usize::from(patch)] = id;
                gains[usize::from(id)] += if patch == id { 0 } else { gains[usize::from(patch)] };
            }
        }
    }
    disputed.retain(|&id| other.is_live(id) && gains[usize::from(leader(&mut leaders, id))] > 0);
    disputed
}

/// The last of the chain of leaders from `id`. Halves the chain on the way.
fn leader(leaders: &mut [Id], mut id: Id) -> Id {
    while leaders[usize::from(id)] != id {
        leaders[usize::from(id)] = leaders[usize::from(leaders[usize::from(id)])];
        id = leaders[usize::from(id)];
    }
    id
}
