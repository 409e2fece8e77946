//! Prints profiles as tables.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use super::{Profile, StageProfile};

/// A duration with three or four significant digits.
pub fn time(duration: Duration) -> String {
    let (value, unit) = match duration.as_secs_f64() {
        seconds @ 1.0.. => (seconds, "s"),
        seconds @ 1e-3.. => (seconds * 1e3, "ms"),
        seconds => (seconds * 1e6, "us"),
    };
    format!("{value:.0$} {unit}", if value < 10.0 { 2 } else { 1 })
}

/// The first column is aligned left and the others right. A column with no entry is left out.
pub(super) fn write_table<const N: usize>(
    f: &mut fmt::Formatter<'_>,
    heading: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> fmt::Result {
    let rows: Vec<_> = [heading.map(String::from)].into_iter().chain(rows).collect();
    let width = |column: usize| {
        let is_used = column == 0 || rows[1..].iter().any(|row| !row[column].is_empty());
        rows.iter().map(|row| row[column].chars().count()).max().filter(|_| is_used)
    };
    let widths: [_; N] = std::array::from_fn(width);
    for row in &rows {
        let cells = row.iter().zip(widths).enumerate().filter_map(|(column, (cell, width))| {
            width.map(|width| {
                if column == 0 { format!("{cell:width$}") } else { format!("{cell:>width$}") }
            })
        });
        write!(f, "\n{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}

impl StageProfile {
    fn row(&self, total: Duration, has_loops: bool) -> [String; 7] {
        let lanes: BTreeSet<_> = self.samples.iter().map(|sample| sample.lane).collect();
        let lanes = lanes.iter().map(|lane| lane.map_or("host".into(), |lane| lane.to_string()));
        let positive = self.duration.filter(|duration| !duration.is_zero());
        let rate =
            positive.filter(|_| self.bytes > 0).map(|d| self.bytes as f64 / d.as_secs_f64() / 1e9);
        [
            self.name.clone(),
            if has_loops { self.count.to_string() } else { String::new() },
            self.samples.first().and_then(|sample| sample.start).map_or("-".into(), time),
            self.duration.map_or("-".into(), time),
            positive.map_or("-".into(), |d| format!("{:.1}%", 100.0 * d.div_duration_f64(total))),
            lanes.collect::<Vec<_>>().join(","),
            rate.map(|rate| format!("{rate:.1}")).unwrap_or_default(),
        ]
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.title(), time(self.elapsed))?;
        let total = self.stages.iter().filter_map(|stage| stage.duration).sum();
        let has_loops = self.stages.iter().any(|stage| stage.count > 1);
        let heading = ["stage", "runs", "start", "time", "share", "lane", "GB/s"];
        write_table(f, heading, self.stages.iter().map(|stage| stage.row(total, has_loops)))?;
        let whole =
            self.longest_chain().zip(self.critical_path()).zip(self.overlap().zip(self.idle()));
        let Some((((length, _), path), (overlap, idle))) = whole else {
            return f.write_str("\nno critical path: a stage ran more than 256 times");
        };
        write!(f, "\ncritical path {}: {}", time(length), path.join(" -> "))?;
        write!(f, "\noverlap gained {}, device idle {}", time(overlap), time(idle))
    }
}
