//! Draws a graph in Graphviz's DOT language.

use super::{Block, Dag, Kind, Node, Reason};

/// What a drawing adds to a node.
#[derive(Clone, Debug, Default)]
pub struct Remark {
    /// A second line.
    pub text: Option<String>,
    /// Its place on a path to stress, counted from 0.
    pub place_on_path: Option<usize>,
}

const STRESS: &str = ", color=red, penwidth=2";

impl Dag {
    /// The graph in DOT, with a cluster for each block.
    pub fn to_dot(&self, name: &str, remark: impl Fn(&Node) -> Remark) -> String {
        let remarks: Vec<_> = self.nodes().map(remark).collect();
        let mut lines = vec![format!("digraph {} {{", quoted(name))];
        let indent = |depth: usize| "  ".repeat(depth + 1);
        let mut open: &[Block] = &[];
        for (number, node) in self.nodes().enumerate() {
            let shared = open.iter().zip(&node.blocks).take_while(|(a, b)| a == b).count();
            lines.extend((shared..open.len()).rev().map(|depth| indent(depth) + "}"));
            for (depth, block) in node.blocks.iter().enumerate().skip(shared) {
                lines.push(format!("{}subgraph cluster_{} {{", indent(depth), block.id));
                lines.push(format!("{}label={};", indent(depth + 1), quoted(&block.heading)));
            }
            open = &node.blocks;
            let Remark { text, place_on_path } = &remarks[number];
            let label = text.iter().fold(node.label.clone(), |label, text| label + "\n" + text);
            let (label, shape) = (quoted(&label), shape(node.kind));
            let (indent, stress) = (indent(open.len()), place_on_path.map_or("", |_| STRESS));
            lines.push(format!("{indent}n{number} [label={label}, shape={shape}{stress}];"));
        }
        lines.extend((0..open.len()).rev().map(|depth| indent(depth) + "}"));
        for (earlier, later, reason) in self.edges() {
            let style = if *reason == Reason::After { ", style=dashed" } else { "" };
            let places = remarks[earlier].place_on_path.zip(remarks[later].place_on_path);
            let stress = if places.is_some_and(|(a, b)| a + 1 == b) { STRESS } else { "" };
            let label = quoted(&reason.to_string());
            lines.push(format!("  n{earlier} -> n{later} [label={label}{style}{stress}];"));
        }
        lines.push("}\n".into());
        lines.join("\n")
    }
}

fn shape(kind: Kind) -> &'static str {
    match kind {
        Kind::Kernel => "box",
        Kind::Upload => "invhouse",
        Kind::Download => "house",
        Kind::Fill | Kind::Copy | Kind::Swap => "ellipse",
        Kind::Host => "note",
        Kind::Event => "diamond",
        Kind::Subgraph => "box3d",
    }
}

fn quoted(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('&', "&amp;").replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
    )
}
