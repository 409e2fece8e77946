//! Combines the profiles of many runs.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use super::Profile;
use super::table::{time, write_table};

/// The times of many runs, by stage. Collect it from profiles; it prints as a table.
///
/// ```
/// # fn show(profiles: Vec<gpu_graph::Profile>) {
/// let summary: gpu_graph::ProfileSummary = profiles.iter().collect();
/// println!("{summary}");
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct ProfileSummary {
    rows: Vec<SummaryRow>,
    elapsed: Option<Spread>,
}

#[derive(Clone, Debug)]
struct SummaryRow {
    name: String,
    stages: Vec<String>,
    spread: Option<Spread>,
}

/// How a time varies from run to run. Percentiles are by nearest rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Spread {
    /// The number of runs that have the time.
    pub runs: usize,
    /// The shortest.
    pub min: Duration,
    /// The middle one.
    pub median: Duration,
    /// The 95th percentile.
    pub p95: Duration,
}

impl Spread {
    fn of(mut times: Vec<Duration>) -> Option<Self> {
        times.sort_unstable();
        let (runs, &min) = (times.len(), times.first()?);
        let percentile = |percent: usize| times[(runs * percent).div_ceil(100) - 1];
        Some(Self { runs, min, median: percentile(50), p95: percentile(95) })
    }
}

impl ProfileSummary {
    /// The duration of the stage of this name, or else of the fused launch that did its work, if
    /// any run has one.
    pub fn stage(&self, name: &str) -> Option<Spread> {
        let fused = || self.rows.iter().find(|row| row.stages.iter().any(|stage| stage == name));
        self.rows.iter().find(|row| row.name == name).or_else(fused)?.spread
    }

    /// The time of the whole run, if there was any.
    pub fn elapsed(&self) -> Option<Spread> {
        self.elapsed
    }
}

impl<'a> FromIterator<&'a Profile> for ProfileSummary {
    fn from_iter<I: IntoIterator<Item = &'a Profile>>(profiles: I) -> Self {
        let (mut stages, mut places, mut elapsed) = (Vec::new(), HashMap::new(), Vec::new());
        for profile in profiles {
            elapsed.push(profile.elapsed);
            for stage in &profile.stages {
                let place = *places.entry(&stage.name).or_insert_with(|| {
                    stages.push((stage, Vec::new()));
                    stages.len() - 1
                });
                stages[place].1.extend(stage.duration);
            }
        }
        let rows = stages.into_iter().map(|(stage, times)| SummaryRow {
            name: stage.name.clone(),
            stages: stage.stages.clone(),
            spread: Spread::of(times),
        });
        Self { rows: rows.collect(), elapsed: Spread::of(elapsed) }
    }
}

impl fmt::Display for ProfileSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} runs", self.elapsed.map_or(0, |spread| spread.runs))?;
        let stages = self.rows.iter().map(|row| (row.name.as_str(), row.spread));
        let rows = stages.chain([("whole run", self.elapsed)]).map(|(name, spread)| {
            let cell = |pick: fn(Spread) -> Duration| spread.map(pick).map_or("-".into(), time);
            [name.into(), cell(|s| s.median), cell(|s| s.min), cell(|s| s.p95)]
        });
        write_table(f, ["stage", "median", "min", "p95"], rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let spread = Spread::of((1..=20).rev().map(Duration::from_secs).collect()).unwrap();
        assert_eq!([spread.min, spread.median, spread.p95], [1, 10, 19].map(Duration::from_secs));
        assert_eq!(Spread::of(Vec::new()), None);
    }
}
