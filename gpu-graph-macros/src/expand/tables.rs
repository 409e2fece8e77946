//! The graph's `Definition`. Tables compile many times faster than the same facts as code.

use gpu_graph_core::opencl_c::{Data, Form, Number};
use gpu_graph_core::wrapping;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::{bodies, element, names, outlines};
use crate::model::{
    Bounds, Buffer, Instruction, Kernel, KernelParameter, Model, Node, Operand, Pick, Program,
    Role, Segment, Source, Use, Work,
};
use crate::syntax::{Graph, Input};

pub fn definition(graph: &Graph, model: &Model) -> TokenStream {
    let name = names::title(graph);
    let (programs, kernels) =
        (model.programs.iter().map(program), model.kernels.iter().map(kernel));
    let (buffers, nodes) =
        (model.buffers.iter().map(|it| buffer(it, model)), model.nodes.iter().map(node));
    let (segments, instructions) =
        (model.segments.iter().map(segment), model.instructions.iter().map(instruction));
    let loops = &model.loops;
    let (blocks, expressions) =
        (model.blocks.iter(), model.expressions.iter().map(|expression| &expression.text));
    let files = model
        .programs
        .iter()
        .flat_map(|program| &program.read.files)
        .filter_map(|path| path.to_str());
    let texts = graph.programs().flat_map(|it| it.options.iter().chain([it.origin.text()]));
    let inputs = texts.flat_map(|text| &text.inputs).map(input);
    quote! {
        // These make Cargo rebuild when a file changes.
        #(const _: &[u8] = ::core::include_bytes!(#files);)*
        #(#inputs)*

        static __DEFINITION: __g::Definition = __g::Definition {
            name: #name,
            programs: &[#(#programs),*],
            kernels: &[#(#kernels),*],
            buffers: &[#(#buffers),*],
            nodes: &[#(#nodes),*],
            blocks: &[#(#blocks),*],
            loops: &[#(#loops),*],
            segments: &[#(#segments),*],
            instructions: &[#(#instructions),*],
            expressions: &[#(#expressions),*],
        };
    }
}

/// Has rustc read it too, and tell Cargo.
fn input(input: &Input) -> TokenStream {
    match input {
        Input::File { path, .. } => {
            let path = path.to_string_lossy();
            quote!(
                const _: &[u8] = ::core::include_bytes!(#path);
            )
        }
        Input::Variable(name) => quote!(
            const _: &str = ::core::env!(#name);
        ),
    }
}

pub fn option(value: Option<impl quote::ToTokens>) -> TokenStream {
    value.map_or(quote!(__g::None), |value| quote!(__g::Some(#value)))
}

/// A variant of one of the core's enums, by its `Debug` name.
pub fn variant(value: impl std::fmt::Debug) -> syn::Ident {
    format_ident!("{}", format!("{value:?}"))
}

fn program(Program { name, read }: &Program) -> TokenStream {
    let (text, options) = (&read.text, &read.options);
    let wrappable = read.outlines().map(|(name, _)| name).collect::<Vec<_>>().join(" ");
    let (guards, has_state) = (wrapping::guarded(read.outlines()), read.has_state);
    quote!(__g::ProgramText { name: #name, text: #text, options: #options, guards: #guards, wrappable: #wrappable, has_state: #has_state })
}

fn kernel(Kernel { program, name, parameters, body, outline, reliances }: &Kernel) -> TokenStream {
    let reliances = reliances.iter().map(variant);
    let parameters = parameters.iter().map(parameter);
    let (body, outline) = (bodies::body(body), outlines::outline(outline));
    quote!(__g::KernelRow { program: #program, name: #name, parameters: &[#(#parameters),*], body: #body, outline: #outline, reliances: &[#(__g::Reliance::#reliances),*] })
}

fn parameter(
    KernelParameter { name, type_name, form, data: content }: &KernelParameter,
) -> TokenStream {
    let form = match form {
        Form::Pointer(space) => {
            let space = variant(space);
            quote!(Pointer(__g::Space::#space))
        }
        other => quote::ToTokens::into_token_stream(variant(other)),
    };
    let data = data(*content);
    quote!(__g::Expected { name: #name, type_name: #type_name, form: __g::Form::#form, data: #data })
}

pub fn number(Number { scalar, lanes }: Number) -> TokenStream {
    let scalar = variant(scalar);
    quote!(__g::Number { scalar: __g::Scalar::#scalar, lanes: #lanes })
}

pub fn data(data: Data) -> TokenStream {
    match data {
        Data::Number(it) => {
            let number = number(it);
            quote!(__g::Data::Number(#number))
        }
        Data::Record(size) => quote!(__g::Data::Record(#size)),
        Data::Any => quote!(__g::Data::Any),
        Data::Unknown { is_record } => quote!(__g::Data::Unknown { is_record: #is_record }),
    }
}

fn buffer(Buffer { name, array, role }: &Buffer, model: &Model) -> TokenStream {
    let element = element(array.map_or(&syn::parse_quote!(()), |array| &array.element));
    let image = option(array.and_then(|array| {
        let (pixel, kind) = (&array.element, variant(array.image?));
        Some(quote!((<#pixel as ::gpu_graph::types::Pixel>::FORMAT, __g::ImageKind::#kind)))
    }));
    let role = match role {
        Role::Parameter(place) => quote!(Parameter(#place)),
        Role::Result(place) => quote!(Result(#place)),
        Role::Scratch => quote!(Scratch),
        Role::Token => quote!(Token),
        Role::Group(place) => {
            let place = option(*place);
            quote!(Group(#place))
        }
        Role::Pick(pick) => {
            let Pick { source, expression, among, may_be, is_view, is_written, .. } =
                &model.picks[*pick];
            let mut fields = Vec::new();
            source.visit(&mut |source| {
                if let Source::Member { last_field, .. } = source {
                    fields.push(last_field.clone());
                }
            });
            let fields: Option<Vec<_>> = fields.into_iter().collect();
            let (expression, fields) =
                (option(*expression), option(fields.map(|all| quote!(&[#(#all),*]))));
            quote!(Pick(&__g::Pick { expression: #expression, among: &[#(#among),*], may_be: &[#(#may_be),*], fields: #fields, is_view: #is_view, is_written: #is_written }))
        }
    };
    quote!(__g::BufferRow { name: #name, element: #element, image: #image, role: __g::BufferRole::#role })
}

fn node(Node { label, blocks, uses, after, work }: &Node) -> TokenStream {
    let (uses, work) =
        (uses.iter().map(|Use { buffer, writes }| quote!((#buffer, #writes))), self::work(work));
    quote!(__g::Node { label: #label, blocks: &[#(#blocks),*], uses: &[#(#uses),*], after: &[#(#after),*], work: __g::Work::#work })
}

fn bounds(bounds: &Bounds) -> TokenStream {
    let [start, end] = bounds.map(option);
    quote!([#start, #end])
}

fn work(work: &Work) -> TokenStream {
    match work {
        Work::Kernel { kernel, origin, global, local, arguments } => {
            let origin = origin.iter().copied().map(option);
            let arguments = arguments.iter().map(|operand| match operand {
                Operand::Buffer { may_load, bounds: range, is_cast } => {
                    let range = bounds(range);
                    quote!(__g::Operand::Buffer { may_load: #may_load, bounds: #range, is_cast: #is_cast })
                }
                Operand::Null => quote!(__g::Operand::Null),
                Operand::Value(value) => quote!(__g::Operand::Value(#value)),
                Operand::Local(ty, count) => {
                    let element = element(ty);
                    quote!(__g::Operand::Local(#element, #count))
                }
            });
            quote!(Kernel { kernel: #kernel, origin: &[#(#origin),*], global: &[#(#global),*], local: &[#(#local),*], arguments: &[#(#arguments),*] })
        }
        Work::Upload => quote!(Upload),
        Work::Download => quote!(Download),
        Work::Swap => quote!(Swap),
        Work::Fence => quote!(Fence),
        Work::Gate(event) => quote!(Gate(#event)),
        Work::Raw { is_cuda, buffers, code } => {
            let api = if *is_cuda { quote!(Cuda) } else { quote!(OpenCl) };
            quote!(Raw(__g::Api::#api, #buffers, #code))
        }
        Work::Fill(range, value) => {
            let range = bounds(range);
            quote!(Fill(#range, #value))
        }
        Work::Copy(from, to) => {
            let (from, to) = (bounds(from), bounds(to));
            quote!(Copy(#from, #to))
        }
        Work::Host(ranges, code) => {
            let ranges = ranges.iter().map(bounds);
            quote!(Host(&[#(#ranges),*], #code))
        }
        Work::Subgraph { path, arguments, fence, .. } => {
            let (arguments, fence) = (arguments.iter().copied().map(option), option(*fence));
            quote!(Subgraph { definition: #path::__definition, arguments: &[#(#arguments),*], fence: #fence })
        }
    }
}

fn segment(segment: &Segment) -> TokenStream {
    let Segment { nodes, plan, instructions, seals, closes, private } = segment;
    let (start, end) = (instructions.start, instructions.end);
    let steps = plan.iter().flat_map(|plan| &plan.steps).map(|step| {
        let (node, predecessors) = (nodes[step.node], step.predecessors());
        quote!((#node, &[#(#predecessors),*]))
    });
    quote!(__g::Segment { steps: &[#(#steps),*], instructions: #start..#end, seals: &[#(#seals),*], closes: &[#(#closes),*], private: &[#(#private),*] })
}

fn instruction(instruction: &Instruction) -> TokenStream {
    match instruction {
        Instruction::Require(condition) => quote!(__g::Instruction::Require(#condition)),
        Instruction::Declare(buffer, sizes) => {
            quote!(__g::Instruction::Declare(#buffer, &[#(#sizes),*]))
        }
        Instruction::Stage(node) => quote!(__g::Instruction::Stage(#node)),
    }
}
