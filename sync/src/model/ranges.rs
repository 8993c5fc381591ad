//! The parts of an ordered space that are known.

use serde::{Deserialize, Serialize};

/// Half-open ranges, sorted, none touching another.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ranges<T>(Vec<(T, T)>);

impl<T: Ord + Clone> Ranges<T> {
    pub fn of(low: T, high: T) -> Self {
        Self(vec![(low, high)])
    }

    pub fn add(&mut self, mut low: T, mut high: T) {
        let first = self.0.partition_point(|range| range.1 < low);
        let end = self.0.partition_point(|range| range.0 <= high);
        if first < end {
            low = low.min(self.0[first].0.clone());
            high = high.max(self.0[end - 1].1.clone());
        }
        self.0.splice(first..end.max(first), [(low, high)]);
    }

    /// Everything from the answer up to `high` is known. It is `high` itself if nothing just below is.
    pub fn floor<'a>(&'a self, high: &'a T) -> &'a T {
        let range = self.0.get(self.0.partition_point(|range| range.1 < *high));
        range.map_or(high, |range| high.min(&range.0))
    }

    pub fn contains(&self, point: &T) -> bool {
        self.0.get(self.0.partition_point(|range| range.1 <= *point)).is_some_and(|range| range.0 <= *point)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_agree_with_a_set_of_points() {
        let mut dice = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (mut ranges, mut points) = (Ranges::default(), [false; 40]);
            for _ in 0..6 {
                let low = dice.usize(..32);
                let high = low + dice.usize(1..6);
                ranges.add(low, high);
                points[low..high].fill(true);
                for point in 0..40 {
                    assert_eq!(ranges.contains(&point), points[point]);
                    let floor = points[..point].iter().rposition(|known| !known).map_or(0, |gap| gap + 1);
                    assert_eq!(*ranges.floor(&point), floor);
                }
            }
        }
    }
}
