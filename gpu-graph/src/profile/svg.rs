//! Draws a run as a timeline.

use std::collections::BTreeSet;
use std::time::Duration;

use gpu_graph_core::dag::Kind;

use super::Profile;
use super::table::time;
use super::tracks::{Slice, Tracks};

const WIDTH: f64 = 960.0;
const LEFT: f64 = 64.0;
const RIGHT: f64 = 32.0;
const TOP: f64 = 36.0;
const ROW_GAP: f64 = 8.0;
const LETTER_HEIGHT: f64 = 11.0;
const LETTER_WIDTH: f64 = 6.6;

const KERNEL: (&str, &str) = ("kernel", "#9cc3ee");
const TRANSFER: (&str, &str) = ("transfer", "#f5c386");
const FILL: (&str, &str) = ("fill or copy", "#c9b8e8");
const HOST: (&str, &str) = ("host", "#a5d6a7");
const EVENT: (&str, &str) = ("event", "#dddddd");

fn class(kind: Kind) -> (&'static str, &'static str) {
    match kind {
        Kind::Kernel | Kind::Subgraph => KERNEL,
        Kind::Upload | Kind::Download => TRANSFER,
        Kind::Fill | Kind::Copy | Kind::Swap => FILL,
        Kind::Host => HOST,
        Kind::Event => EVENT,
    }
}

impl Profile {
    /// The run as a self-contained SVG timeline, with a row for each lane and for the host. The
    /// critical path has a dark outline, and each bar has its name and time as a tooltip.
    pub fn to_svg(&self) -> String {
        let slices = self.slices(&mut Tracks::default(), Default::default(), |lane| lane);
        let tracks =
            Vec::from_iter(slices.iter().map(|slice| slice.track).collect::<BTreeSet<_>>());
        let start = slices.iter().map(|slice| slice.start).min().unwrap_or_default();
        let end = slices.iter().map(|slice| slice.end).max().unwrap_or(self.elapsed);
        let span = end.saturating_sub(start).max(Duration::from_micros(1));
        // A few rows can be tall enough for upright names.
        let bar = if tracks.len() <= 4 { 68.0 } else { 22.0 };
        let x = |at: Duration| {
            LEFT + (WIDTH - LEFT - RIGHT) * at.saturating_sub(start).div_duration_f64(span)
        };
        let row_top = |row: usize| TOP + (bar + ROW_GAP) * row as f64;
        let y = |slice: &Slice| row_top(tracks.partition_point(|&t| t < slice.track));
        let bottom = row_top(tracks.len());
        let height = bottom + 48.0;
        let (title, elapsed) = (escape(&self.title()), time(self.elapsed));
        let heading = format!("{title}: {elapsed}, shown from {} on", time(start));
        let mut parts = vec![format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="11">
<rect width="100%" height="100%" fill="white"/>
<text x="8" y="20" font-size="14" font-weight="bold">{heading}</text>"#
        )];
        for tick in ticks(span) {
            let (x, label, below) = (x(start + tick), time(tick), bottom + 12.0);
            parts.push(format!(
                r##"<path d="M{x:.1} {TOP}V{bottom}" stroke="#e4e4e4"/><text x="{x:.1}" y="{below}" text-anchor="middle" fill="#555">{label}</text>"##
            ));
        }
        for (row, track) in tracks.iter().enumerate() {
            parts.push(text(8.0, row_top(row) + bar / 2.0 + 4.0, &track.name()));
        }
        for (a, b) in self.arrows(&slices).into_iter().filter(|(a, b)| a.track != b.track) {
            let (x1, y1, x2, y2) = (x(a.end), y(&a) + bar / 2.0, x(b.start), y(&b) + bar / 2.0);
            parts.push(format!(r##"<path d="M{x1:.1} {y1}L{x2:.1} {y2}" stroke="#888"/>"##));
        }
        let critical: BTreeSet<_> =
            self.longest_chain().into_iter().flat_map(|chain| chain.1).collect();
        for slice in &slices {
            let stage = &self.stages[slice.id.row];
            let (left, top, width) =
                (x(slice.start), y(slice), (x(slice.end) - x(slice.start)).max(1.0));
            let outline = if critical.contains(&slice.id) { "#222" } else { "#aaa" };
            let tooltip = escape(&format!("{}: {}", stage.name, time(slice.end - slice.start)));
            parts.push(format!(
                r#"<rect x="{left:.1}" y="{top}" width="{width:.1}" height="{bar}" fill="{}" stroke="{outline}"><title>{tooltip}</title></rect>"#,
                class(stage.kind).1
            ));
            parts.extend(caption(&stage.name, [left + width / 2.0, top + bar / 2.0], [width, bar]));
        }
        let shown: BTreeSet<_> =
            slices.iter().map(|slice| class(self.stages[slice.id.row].kind)).collect();
        for (place, (name, colour)) in shown.iter().enumerate() {
            let (left, top) = (LEFT + 100.0 * place as f64, bottom + 26.0);
            parts.push(format!(
                r#"<rect x="{left}" y="{top}" width="12" height="12" fill="{colour}"/>"#
            ));
            parts.push(text(left + 16.0, top + 10.0, name));
        }
        parts.join("\n") + "\n</svg>\n"
    }
}

fn text(x: f64, y: f64, content: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y}">{}</text>"#, escape(content))
}

/// A name in the middle of its bar, upright if more of it fits that way.
fn caption(name: &str, [x, y]: [f64; 2], [width, height]: [f64; 2]) -> Option<String> {
    let fits = LETTER_WIDTH * name.chars().count() as f64 + 4.0 <= width;
    let is_upright = !fits && (LETTER_HEIGHT..height).contains(&width);
    let (room, angle) = if is_upright { (height, -90) } else { (width, 0) };
    let name = escape(&shorten(name, room - 4.0)?);
    Some(format!(
        r#"<text transform="translate({x:.1} {y}) rotate({angle})" y="4" text-anchor="middle">{name}</text>"#
    ))
}

/// As much of a name as fits, if any useful part does.
fn shorten(name: &str, width: f64) -> Option<String> {
    let room = (width / LETTER_WIDTH) as usize;
    if name.chars().count() <= room {
        return Some(name.into());
    }
    (room > 3).then(|| name.chars().take(room - 1).chain(['…']).collect())
}

/// Up to ten round times.
fn ticks(span: Duration) -> impl Iterator<Item = Duration> {
    let nanoseconds = span.as_nanos() as u64;
    let decade = 10u64.pow((nanoseconds / 10).max(1).ilog10());
    let step = [1, 2, 5].map(|n| n * decade).into_iter().find(|step| nanoseconds / step < 10);
    let step = step.unwrap_or(10 * decade);
    (0..=nanoseconds / step).map(move |count| Duration::from_nanos(count * step))
}

fn escape(text: &str) -> String {
    // XML has no way to write most control characters.
    let text = text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
