//! Draws a graph in Graphviz's DOT language.

use super::{Block, Dag, Kind, Reason};

impl Dag {
    /// The graph in DOT, with a cluster for each block.
    pub fn to_dot(&self, name: &str) -> String {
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
            let (label, shape) = (quoted(&node.label), shape(node.kind));
            lines.push(format!("{}n{number} [label={label}, shape={shape}];", indent(open.len())));
        }
        lines.extend((0..open.len()).rev().map(|depth| indent(depth) + "}"));
        for (earlier, later, reason) in self.edges() {
            let style = if *reason == Reason::After { ", style=dashed" } else { "" };
            let label = quoted(&reason.to_string());
            lines.push(format!("  n{earlier} -> n{later} [label={label}{style}];"));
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
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
