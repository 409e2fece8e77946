//! The code that runs at each launch, and that other graphs call.

use std::ops::Range;

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

use super::arithmetic::Arithmetic;
use super::{constants, content, local, names, picks, pointing_at, settings, type_checks};
use crate::model::{
    Code, ExpressionId, Item, Meaning, Model, NodeId, Passed, Role, Source, Takes, Work,
};
use crate::nest::Nest;
use crate::syntax::{Const, Content, Graph, List, Passing, Raw};

pub fn hidden_methods(graph: &Graph, model: Option<&Model>) -> TokenStream {
    let name = names::graph(graph, None);
    let unsafety = graph.unsafety.or(graph.takes_text().then(Default::default));
    let [builder, recorder, site] = ["builder", "recorder", "site"].map(local);
    let open = graph
        .constants()
        .filter(|c| c.value.is_none())
        .map(|Const { name, ty, .. }| quote!(#name: #ty));
    let arguments = arguments(graph);
    let (patterns, types) = (arguments.iter().map(|a| &a.pattern), arguments.iter().map(|a| &a.ty));
    let tuple = quote!((#(#types,)*));
    let (declared, converted) =
        (arguments.iter().map(|a| &a.declared), arguments.iter().map(|a| &a.converted));
    let stub = || quote!(::core::unreachable!());
    let definition = model.map_or_else(stub, |_| quote!(&__DEFINITION));
    let (build, body) =
        (model.map_or_else(stub, |m| build(graph, m)), model.map_or_else(stub, |m| body(graph, m)));
    quote! {
        #[doc(hidden)]
        impl #name {
            pub fn __definition() -> &'static __g::Definition {
                #definition
            }

            pub fn __build(#builder: &mut __g::Builder<'_>, #(#open),*) -> ::gpu_graph::Result<__g::Part> {
                #build
            }

            /// Has a subgraph's arity, so that rustc's errors about a call make sense.
            #[allow(clippy::missing_safety_doc, clippy::unused_unit, clippy::extra_unused_lifetimes, clippy::needless_lifetimes)]
            pub #unsafety fn __call<'a>(#(#declared),*) -> #tuple {
                (#(#converted,)*)
            }

            #[allow(clippy::extra_unused_lifetimes, clippy::needless_lifetimes, clippy::unused_async)]
            pub async fn __body<'a>(
                #recorder: &mut __g::Recorder,
                #site: __g::CallSite<'_>,
                (#(#patterns,)*): #tuple,
            ) -> ::core::result::Result<__g::Left, __g::Fault> {
                #body
            }
        }
    }
}

/// A parameter or result, as `__body` takes it and as `__call` makes it.
struct BodyArgument {
    pattern: TokenStream,
    ty: TokenStream,
    declared: TokenStream,
    converted: TokenStream,
}

fn arguments(graph: &Graph) -> Vec<BodyArgument> {
    let plain = |name: &syn::Ident, pattern, ty: TokenStream| BodyArgument {
        pattern,
        declared: quote!(#name: #ty),
        converted: quote!(#name),
        ty,
    };
    let parameters = graph.parameters.iter().map(|parameter| {
        let (name, content) = (&parameter.name, parameter.passing.array().map(content));
        match &parameter.passing {
            Passing::Value { ty, mutability } => {
                plain(name, quote!(#mutability #name), quote!(#ty))
            }
            Passing::Event(_) => plain(name, quote!(#name), quote!(&'a ::gpu_graph::Event)),
            Passing::Optional { array, is_mut, .. } => {
                let (access, content) =
                    (if *is_mut { quote!(Writes) } else { quote!(Reads) }, super::content(array));
                plain(name, quote!(#name), quote!(::core::option::Option<__g::#access<#content>>))
            }
            Passing::Group { target, is_mut, .. } => {
                let borrow = if *is_mut { quote!(__g::BorrowedMut) } else { quote!(__g::Borrowed) };
                let mirror = Nest::of(target).borrowed_type();
                plain(name, quote!(#borrow(#name)), quote!(#borrow<'a, #mirror>))
            }
            Passing::Resident { is_mut: true, .. } => {
                plain(name, quote!(__g::Writes(#name)), quote!(__g::Writes<#content>))
            }
            _ => plain(name, quote!(#name), quote!(__g::Reads<#content>)),
        }
    });
    let results = graph.results.iter().enumerate().map(|(number, result)| {
        let place = local(&format!("result{number}"));
        match &result.content {
            Content::Array(array) | Content::Resident(_, array) => {
                let content = content(array);
                plain(&place, quote!(__g::Writes(#place)), quote!(__g::Writes<#content>))
            }
            Content::Value(ty) => BodyArgument {
                pattern: quote!(#place),
                ty: quote!(__g::Outlet<'a, #ty>),
                declared: quote!(#place: &'a mut #ty),
                converted: quote!(__g::Outlet::Variable(#place)),
            },
        }
    });
    parameters.chain(results).collect()
}

fn build(graph: &Graph, model: &Model) -> TokenStream {
    let [builder, node, settings, callee] = ["builder", "node", "settings", "callee"].map(local);
    let late = constants::late(graph);
    let computed = late.iter().filter_map(|Const { name, ty, value }| {
        value.as_ref().map(|value| quote!(let #name: #ty = #value;))
    });
    let stored = constants::stored(graph).into_iter().map(|constant| &constant.name);
    let chosen = settings::settings(graph, model);
    let callees = model.nodes.iter_enumerated().filter_map(|(number, node)| match node.work {
        Work::Subgraph { path, constants, .. } => {
            Some(quote!(#number => #path::__build(#builder, #(#constants),*),))
        }
        _ => None,
    });
    quote! {
        #(#computed)*
        #[allow(unused, unreachable_patterns, clippy::all, clippy::pedantic)]
        let #settings = #chosen;
        #[allow(unused_braces, clippy::match_single_binding)]
        let #callee = |#node: usize, #builder: &mut __g::Builder<'_>| match #node {
            #(#callees)*
            _ => ::core::unreachable!(),
        };
        // SAFETY: this is the macro's own definition, and the author wrote `unsafe kernels`.
        unsafe { #builder.part(&__DEFINITION, (#(#stored,)*), &#settings, &#callee) }
    }
}

fn body(graph: &Graph, model: &Model) -> TokenStream {
    let [recorder, site, frame] = ["recorder", "site", "frame"].map(local);
    let (names, types): (Vec<_>, Vec<_>) =
        constants::stored(graph).iter().map(|c| (&c.name, &c.ty)).unzip();
    let constants = (!names.is_empty()).then(
        || quote!(#[allow(unused_variables)] let (#(#names,)*): (#(#types,)*) = #site.constants();),
    );
    let result = |place: usize| local(&format!("result{}", place - graph.parameters.len()));
    let bound = model.buffers.iter_enumerated().filter_map(|(number, buffer)| {
        let given = match buffer.role {
            Role::Parameter(place) => graph.parameters[place].name.clone(),
            Role::Result(place) => result(place),
            Role::Group(Some(place))
                if let Passing::Optional { .. } = graph.parameters[place].passing =>
            {
                let name = &graph.parameters[place].name;
                return Some(quote! {
                    let #name = #name.map(__g::Member::from);
                    #[allow(unused_variables)]
                    let #name = #name.as_ref();
                });
            }
            Role::Scratch | Role::Token | Role::Group(_) | Role::Pick(_) => return None,
        };
        let name = matches!(buffer.role, Role::Parameter(_))
            .then(|| quote!(#[allow(unused_variables)] let #given = #given.named(#number);));
        Some(quote!(#frame.bind(#number, #given); #name))
    });
    let outputs = (graph.parameters.len()..).zip(&graph.results);
    let values = outputs.filter(|(_, output)| matches!(output.content, Content::Value(_))).map(
        |(place, output)| {
            let (outlet, name) = (result(place), &output.name);
            quote!(#outlet.set(#name);)
        },
    );
    let mut arithmetic = Arithmetic::new(graph);
    let items = items(&model.body, model, &mut arithmetic);
    let items = arithmetic.surround(quote!(#items #(#values)*));
    quote! {
        #constants
        #[allow(unused_mut)]
        let mut #frame = __g::Frame::new(#recorder, #site);
        #(#bound)*
        #items
        ::core::result::Result::Ok(#frame.leave())
    }
}

fn items(list: &[Item], model: &Model, arithmetic: &mut Arithmetic) -> TokenStream {
    let [frame, entries, place] = ["frame", "entries", "place"].map(local);
    let each = list.iter().map(|item| match item {
        Item::Begin(segment) => quote!(#frame.begin(#segment);),
        Item::End => quote!(#frame.end();),
        Item::Run { instructions, expressions } => {
            let (start, end) = (instructions.start, instructions.end);
            let evaluator = evaluator(expressions, model, arithmetic);
            quote!(#frame.run(#start..#end, #evaluator)?;)
        }
        Item::List { list: List { name, entry, heading, .. }, buffer, sizes, expressions } => {
            let (evaluator, content) = (evaluator(expressions, model, arithmetic), content(entry));
            quote! {
                #[allow(unused_mut)]
                let mut #entries = #frame.list::<#content>(#buffer);
                #heading {
                    #frame.extend((#buffer, &mut #entries), &[#(#sizes),*], #evaluator)?;
                }
                #[allow(unused_variables)]
                let #name = __g::List::of(&#entries);
            }
        }
        Item::Name(name, buffer) => {
            let content = model.buffers[*buffer].array.map(content);
            quote!(#[allow(unused_variables, unused_mut)] let mut #name = #frame.reads::<#content>(#buffer).named(#buffer);)
        }
        Item::Resized(name, buffer) => quote!(#name.update(#frame.reads(#buffer).named(#buffer));),
        Item::Rust(tokens) => quote!(#tokens),
        Item::Expect => {
            quote!(let #place = <__g::ReadBack<_> as ::core::default::Default>::default();)
        }
        Item::ReadBack(target) => quote!(#target #frame.read_back(#place).await?;),
        Item::Call { node, unsafety, arguments, span } => {
            call(*node, *unsafety, arguments, *span, model, arithmetic)
        }
        Item::Block { heading, is_loop, body } => {
            let pass = is_loop.then(|| quote!(#frame.pass().await?;));
            let body = items(body, model, arithmetic);
            quote!(#heading { #pass #body })
        }
    });
    each.collect()
}

/// The numbers of some expressions, and a closure that evaluates each.
fn evaluator(
    expressions: &Range<ExpressionId>,
    model: &Model,
    arithmetic: &mut Arithmetic,
) -> TokenStream {
    let ([number, value], Range { start, end }) =
        (["number", "value"].map(local), expressions.clone());
    let values = model.expressions[start..end].iter().map(|expression| {
        let checks = expression.meaning.expr().map(|it| picks::index_checks(it, model, arithmetic));
        let evaluated = evaluate(&expression.meaning, model, arithmetic);
        quote!({ #checks __g::Value::put(#evaluated, #value) })
    });
    let numbers = usize::from(start)..end.into();
    quote! {
        #start..#end, |#number, #value| match #number {
            #(#numbers => #values)*
            _ => ::core::unreachable!(),
        }
    }
}

fn call(
    node: NodeId,
    unsafety: Option<syn::Token![unsafe]>,
    arguments: &[Passed],
    span: proc_macro2::Span,
    model: &Model,
    arithmetic: &mut Arithmetic,
) -> TokenStream {
    let Work::Subgraph { path, .. } = model.nodes[node].work else { return TokenStream::new() };
    let [frame, recorder, site, passed] = ["frame", "recorder", "site", "passed"].map(local);
    let mut borrows = Vec::new();
    let arguments = arguments.iter().enumerate().map(|(position, argument)| match *argument {
        Passed::Value(expr) => quote!(#expr),
        Passed::Bare(_, name) => quote_spanned!(pointing_at(name.span())=> __g::Bare(#name).lent()),
        Passed::Renamed(buffer, place) => {
            let pick = model.buffers[buffer].pick().map(|pick| &model.picks[pick]);
            let among = pick.into_iter().flat_map(|pick| &pick.among);
            quote_spanned!(pointing_at(place.span())=> __g::Bare(#place).renamed(&#frame, &[#(#among),*])?)
        }
        Passed::Buffer { buffer, writes, span } => {
            let mut name = local(&format!("buffer{position}"));
            let lent = match model.buffers[buffer].pick() {
                None => picks::lent(&Source::Named(buffer), writes, model, arithmetic),
                Some(pick) => {
                    let lent = picks::lent(&model.picks[pick].source, writes, model, arithmetic);
                    quote!(#frame.lend(#node, #buffer, || ::core::result::Result::Ok(#lent))?)
                }
            };
            borrows.push(quote!(let #name = #lent;));
            name.set_span(name.span().located_at(span));
            quote!(#name)
        }
    });
    let arguments: Vec<_> = arguments.collect();
    let mut call = quote_spanned!(pointing_at(span)=> #path::__call(#(#arguments),*));
    if let Some(unsafety) = unsafety {
        call = quote_spanned!(unsafety.span=> #unsafety { #call });
    }
    quote! {{
        #(#borrows)*
        let #passed = #call;
        let (#recorder, #site) = #frame.callee(#node);
        #path::__body(#recorder, #site, #passed).await?;
    };}
}

fn evaluate(meaning: &Meaning, model: &Model, arithmetic: &mut Arithmetic) -> TokenStream {
    let value = match meaning {
        Meaning::Integer(expr) => {
            let exact = arithmetic.integer(expr);
            return quote_spanned!(pointing_at(expr.span())=> __g::Value::integer(#exact));
        }
        Meaning::Expected(expr, expectation) => {
            let is_integer = model.expectations[*expectation].takes == Takes::Integer;
            let value = if is_integer { arithmetic.integer(expr) } else { quote!(#expr) };
            let span = pointing_at(expr.span());
            let expectation = type_checks::trait_name(*expectation, span);
            return quote_spanned!(span=> #expectation::value(#value));
        }
        Meaning::Unknown(expr) => {
            let value = arithmetic.any(expr);
            return quote!(__g::Lift::of(&(#value)).argument());
        }
        Meaning::Condition(expr) => {
            let condition = arithmetic.condition(expr);
            quote!(__g::Value::Truth(#condition))
        }
        Meaning::Typed(expr, ty) => quote!(__g::Value::data::<#ty>(#expr)),
        Meaning::Element(expr, pick) => {
            let holds = picks::holds(&model.picks[*pick], model, arithmetic);
            quote!((#holds).value(#expr))
        }
        Meaning::Literal(expr) => quote!(__g::Value::Literal(#expr)),
        Meaning::Zero(ty) => quote!(__g::Value::data::<#ty>(__g::Zeroable::zeroed())),
        Meaning::Event(name) => quote!(__g::Value::Event(::core::clone::Clone::clone(#name))),
        Meaning::Code(code) => closure(code, model, arithmetic),
        Meaning::Pick { id, .. } => {
            let picked = picks::picked(&model.picks[*id], arithmetic);
            quote!(__g::Value::picked(#picked))
        }
    };
    quote!(::core::result::Result::Ok(#value))
}

fn closure(
    Code { block, parts, captures, raw, reads_back }: &Code,
    model: &Model,
    arithmetic: &mut Arithmetic,
) -> TokenStream {
    let [lent, place, value] = ["lent", "place", "value"].map(local);
    let queue = raw.map(|Raw { queue, .. }| quote!(let #queue = #lent.handle();));
    let mut witnesses = Vec::new();
    let parts = parts.iter().map(|&(part, buffer)| {
        let (name, mutability) = (part.name(), (part.borrow == Some(true)).then(|| quote!(mut)));
        match (raw, model.buffers[buffer].pick()) {
            (Some(raw), _) if raw.is_cuda => quote!(let #name = #lent.address();),
            (Some(_), _) => quote!(let #name = #lent.handle();),
            (None, None) => {
                let element = model.buffers[buffer].array.map(|array| &array.element);
                quote!(let #name: &#mutability [#element] = #lent.slice();)
            }
            (None, Some(pick)) => {
                let witness = local(&format!("holds{}", witnesses.len()));
                let holds = picks::holds(&model.picks[pick], model, arithmetic);
                witnesses.push(quote!(let #witness = #holds;));
                quote!(let #name: &#mutability [_] = #witness.slice(#lent);)
            }
        }
    });
    let parts: Vec<_> = parts.collect();
    let unsafety = raw.map(|raw| raw.unsafety);
    let (make, ty) = if *reads_back {
        (quote!(#place.code), quote!(_))
    } else {
        (quote!(__g::Value::code), quote!(()))
    };
    let clones = captures.iter().map(|&(name, place)| {
        let mut used = name.clone();
        used.set_span(name.span().located_at(place));
        quote_spanned!(pointing_at(place)=> let #name = ::core::clone::Clone::clone(&#used);)
    });
    quote! {{
        #(#witnesses)*
        #(#[allow(unused_variables)] #clones)*
        #make(move |#lent| {
            #queue
            #(#[allow(unused_variables)] #parts)*
            #[allow(unused_braces, clippy::let_unit_value)]
            let #value: #ty = #unsafety #block;
            ::core::result::Result::Ok(#value)
        })
    }}
}
