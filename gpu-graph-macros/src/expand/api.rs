//! The types and methods that a graph's users see.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Ident;
use syn::spanned::Spanned;

use super::{local, names, pointing_at};
use crate::model::Model;
use crate::nest::Nest;
use crate::syntax::{Array, Content, Graph, Output, Passing};
use crate::tokens::name_of;

fn field_type(result: &Output) -> TokenStream {
    match &result.content {
        Content::Array(array) => {
            let element = &array.element;
            quote!(::gpu_graph::HostBuffer<#element>)
        }
        Content::Resident(ty, _) | Content::Value(ty) => quote!(#ty),
    }
}

pub fn types(graph: &Graph, model: Option<&Model>) -> TokenStream {
    let Graph { attributes, visibility, name, .. } = graph;
    let (conditions, generics) = (names::conditions(graph), names::generics(graph));
    let (output, outline) = (names::output_name(graph), model.map(outline).unwrap_or_default());
    let types: Vec<_> = graph.types.iter().map(|parameter| &parameter.name).collect();
    let marker = names::marker(graph)
        .map(|marker| quote!(#marker: ::core::marker::PhantomData<fn() -> (#(#types,)*)>,));
    let (allow, profiled) = (names::allow_capitals(graph), profiled(graph));
    let output_doc = format!("The results of one run of [`{name}`].");
    let fields = graph.results.iter().map(|result| {
        let (Output { attributes, name, .. }, ty) = (result, field_type(result));
        let fallback =
            attributes.is_empty().then(|| format!("The result `{}`.", name_of(name))).into_iter();
        quote!(#(#attributes)* #(#[doc = #fallback])* pub #name: #ty)
    });
    quote! {
        #(#attributes)*
        #[doc = #outline]
        #[allow(dead_code)]
        #allow
        #visibility struct #name<#generics __Profiling = ()> {
            graph: ::gpu_graph::DeclaredGraph<#profiled>,
            profiling: ::core::marker::PhantomData<fn() -> (#(#types,)* __Profiling,)>,
        }

        #conditions
        #[doc = #output_doc]
        #[allow(dead_code)]
        #allow
        #visibility struct #output<#generics __Profiling = ()> {
            #(#fields,)*
            #marker
            __profile: __Profiling,
        }
    }
}

/// The graph's type, with profiled runs.
fn profiled(graph: &Graph) -> TokenStream {
    names::graph(graph, Some(&quote!(::gpu_graph::Profile)))
}

fn outline(model: &Model) -> String {
    let rows = model.outline.iter().map(|(label, earlier)| {
        let earlier: Vec<_> = earlier.iter().map(|label| format!("`{label}`")).collect();
        format!("| `{label}` | {} |\n", earlier.join(", "))
    });
    format!("\n# Stages\n\n| Stage | Waits for |\n|---|---|\n{}", rows.collect::<String>())
}

/// Those of `run` and `launch`.
pub fn parameters(graph: &Graph) -> TokenStream {
    let parameters = graph.parameters.iter().map(|parameter| {
        let name = &parameter.name;
        match &parameter.passing {
            Passing::Slice(array) => {
                let element = &array.element;
                quote!(#name: &[#element])
            }
            Passing::Value { ty, .. }
            | Passing::HostBuffer { ty, .. }
            | Passing::Resident { ty, .. }
            | Passing::Optional { ty, .. }
            | Passing::Group { ty, .. }
            | Passing::Event(ty) => {
                quote!(#name: #ty)
            }
        }
    });
    quote!(#(#parameters),*)
}

pub fn methods(graph: &Graph) -> TokenStream {
    let (unsafety, generics) = (graph.unsafety, names::generics(graph));
    let (any, timed) = (quote!(__Profiling), quote!(::gpu_graph::Profile));
    let [plain, this, profiled] =
        [None, Some(&any), Some(&timed)].map(|it| names::graph(graph, it));
    let [output, profiled_output] = [&any, &timed].map(|it| names::output(graph, it));
    let [definition, build, start] =
        ["definition", "build", "start"].map(|method| names::working(graph, method));
    let context = Ident::new("context", proc_macro2::Span::mixed_site());
    let (builder, parameters) = (local("builder"), parameters(graph));
    let open: Vec<_> = graph.constants().filter(|constant| constant.value.is_none()).collect();
    let (constants, types): (Vec<_>, Vec<_>) = open.iter().map(|c| (&c.name, &c.ty)).unzip();
    let names: Vec<_> = graph.parameters.iter().map(|parameter| &parameter.name).collect();
    let safety = unsafety.map(|_| {
        quote!(#[doc = "\n# Safety\n\nThe arguments must meet the conditions in the graph's own documentation."])
    });
    let unsafe_new = graph.takes_text().then(|| {
        quote! {
            ///
            /// # Safety
            ///
            /// The text is code. With it, the kernels must keep the promise of `unsafe kernels`: to
            /// stay in bounds, and to honour `&x`, in every call that the graph makes.
            pub unsafe
        }
    });
    let (new, traits) = (unsafe_new.unwrap_or(quote!(pub)), traits(graph));
    quote! {
        impl<#generics> #plain {
            /// Builds the graph's kernels for a device.
            ///
            /// # Errors
            ///
            /// - [`Build`](::gpu_graph::ErrorKind::Build) if the driver cannot build them, or they do
            ///   not match their calls on this device.
            /// - [`Unsupported`](::gpu_graph::ErrorKind::Unsupported) if the device lacks a type that
            ///   they need, or a `raw` or `cuda` stage is for the other API.
            #new fn new(#context: &::gpu_graph::Context, #(#constants: #types),*) -> ::gpu_graph::Result<Self> {
                let graph = __g::Graph::new(#context, Self::#definition(), |#builder| Self::#build(#builder, #(#constants),*))?;
                ::core::result::Result::Ok(Self::__around(graph))
            }

            /// The stages and their dependencies, as compiled.
            #[must_use]
            pub fn dag() -> ::gpu_graph::Dag {
                Self::#definition().dag()
            }

            /// The same graph, with runs that have a `profile()`.
            #[must_use]
            pub fn profiled(&self) -> #profiled {
                <#profiled>::__around(self.graph.__graph.profiled())
            }
        }

        impl<#generics __Profiling: ::gpu_graph::Profiling> #this {
            /// The same graph, launching on `stream`.
            #[must_use]
            pub fn on(&self, stream: &::gpu_graph::Stream) -> Self {
                Self::__around(self.graph.__graph.on(stream))
            }

            /// Launches the graph and waits for it.
            ///
            /// # Errors
            ///
            /// As for [`launch`](Self::launch), and then as for [`Run::wait`](::gpu_graph::Run::wait).
            #safety
            pub #unsafety fn run(&self, #parameters) -> ::gpu_graph::Result<#output> {
                self.#start(true, #(#names),*)?.wait()
            }

            /// Starts a run, and returns without waiting for the device or for any event.
            ///
            /// # Errors
            ///
            /// - [`InvalidArgument`](::gpu_graph::ErrorKind::InvalidArgument) if a length, a size or a
            ///   value is wrong, a `require` is false, or an argument is of another context.
            /// - [`OutOfMemory`](::gpu_graph::ErrorKind::OutOfMemory) or
            ///   [`Unsupported`](::gpu_graph::ErrorKind::Unsupported) if the device could never hold a
            ///   buffer or an image that the graph declares.
            /// - [`Host`](::gpu_graph::ErrorKind::Host) if the graph's own Rust code fails.
            /// - [`Capture`](::gpu_graph::ErrorKind::Capture) if its stream is capturing, and it has
            ///   results or reads a value back.
            ///
            /// Nothing has been queued then. What lies beyond a read-back, or far into a loop, is
            /// checked later, and the run reports it.
            #safety
            pub #unsafety fn launch(&self, #parameters) -> ::gpu_graph::Result<::gpu_graph::Run<#output>> {
                self.#start(false, #(#names),*)
            }
        }

        impl<#generics> #profiled_output {
            /// Where the run's time went.
            #[must_use]
            pub fn profile(&self) -> &::gpu_graph::Profile {
                &self.__profile
            }
        }

        #traits
    }
}

fn traits(graph: &Graph) -> TokenStream {
    let (name, output_name, any) = (&graph.name, names::output_name(graph), quote!(__Profiling));
    let (this, output) = (names::graph(graph, Some(&any)), names::output(graph, &any));
    let (generics, profiled, built) = (names::generics(graph), profiled(graph), local("graph"));
    let fields = graph.results.iter().map(|result| &result.name);
    let labels = fields.clone().map(name_of);
    let types = graph.results.iter().map(field_type);
    quote! {
        impl<#generics #any> #this {
            fn __around(#built: __g::Graph) -> Self {
                Self {
                    graph: ::gpu_graph::DeclaredGraph { __graph: #built, __as_profiled: <#profiled>::__around },
                    profiling: ::core::marker::PhantomData,
                }
            }
        }

        // A new inherent method could clash with one that a user has added, so those go there.
        impl<#generics #any> ::core::ops::Deref for #this {
            type Target = ::gpu_graph::DeclaredGraph<#profiled>;

            fn deref(&self) -> &Self::Target {
                &self.graph
            }
        }

        impl<#generics #any> ::core::clone::Clone for #this {
            fn clone(&self) -> Self {
                Self::__around(::core::clone::Clone::clone(&self.graph.__graph))
            }
        }

        impl<#generics #any> ::core::fmt::Debug for #this {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                f.debug_struct(::core::stringify!(#name)).finish_non_exhaustive()
            }
        }

        // `for<'a>` keeps a bound that does not hold from being an error.
        impl<#generics #any> ::core::fmt::Debug for #output
        where #(for<'a> #types: ::core::fmt::Debug,)*
        {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                f.debug_struct(::core::stringify!(#output_name))#(.field(#labels, &self.#fields))*.finish()
            }
        }
    }
}

pub fn launcher(graph: &Graph) -> TokenStream {
    let this = names::graph(graph, Some(&quote!(__Profiling)));
    let start = start(graph, &parameters(graph));
    quote!(impl<__Profiling: ::gpu_graph::Profiling> #this { #start })
}

/// Takes what the launch borrows, runs the body, and gives its results their types back.
fn start(graph: &Graph, parameters: &TokenStream) -> TokenStream {
    let (name, output) = (names::graph(graph, None), names::output(graph, &quote!(__Profiling)));
    let marker = names::marker(graph).map(|marker| quote!(#marker: ::core::marker::PhantomData,));
    let [recorder, built, slices, is_awaited, results, profile] =
        ["recorder", "built", "slices", "is_awaited", "results", "profile"].map(local);
    let (mut prepared, mut passed) = (Vec::new(), Vec::new());
    for parameter in &graph.parameters {
        let (name, text) = (&parameter.name, name_of(&parameter.name));
        let claim = |array: &Array, is_mut: bool| {
            let method = if array.image.is_none() { quote!(buffer) } else { quote!(image) };
            let reads = quote!(#recorder.#method(#text, #name, #is_mut)?);
            if is_mut { quote!(__g::Writes(#reads)) } else { reads }
        };
        let taken = match &parameter.passing {
            Passing::Value { .. } => None,
            Passing::Slice(_) => Some(quote!(#recorder.slice(#name, #slices)?)),
            Passing::HostBuffer { .. } => Some(quote!(#recorder.host_buffer(#name)?)),
            Passing::Event(_) => {
                Some(quote!(<::gpu_graph::Event as ::core::clone::Clone>::clone(#name)))
            }
            Passing::Resident { array, is_mut, .. } => Some(claim(array, *is_mut)),
            Passing::Optional { array, is_mut, .. } => {
                let claimed = claim(array, *is_mut);
                Some(
                    quote!(match #name { __g::Some(#name) => __g::Some(#claimed), __g::None => __g::None }),
                )
            }
            Passing::Group { target, is_mut, .. } => {
                let locals @ [claims, it] = &["claims", "it"].map(local);
                let leaf = quote_spanned!(pointing_at(target.span())=> #claims.group(#text, #it));
                let mirror = Nest::of(target).mirror(locals, &leaf);
                Some(quote!({
                    let (#claims, #it) = (&mut __g::Claims { recorder: &mut #recorder, written: #is_mut.then_some(&#built.written_fields) }, &*#name);
                    #mirror?
                }))
            }
        };
        prepared.extend(taken.map(|taken| quote!(let #name = #taken;)));
        passed.push(match parameter.passing {
            Passing::Group { is_mut: true, .. } => quote!(__g::Lend::writes(&#name)?),
            Passing::Group { .. } => quote!(__g::Lend::reads(&#name)),
            Passing::Event(_) => quote!(&#name),
            _ => quote!(#name),
        });
    }
    let owner = local("owner");
    if graph.results.iter().any(|result| matches!(result.content, Content::Resident(..))) {
        prepared.push(quote!(let #owner = self.graph.__graph.owner();));
    }
    let (mut places, mut collected, mut types, mut fields) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (number, result) in graph.results.iter().enumerate() {
        let (place, field, ty) =
            (local(&format!("result{number}")), &result.name, field_type(result));
        let index = syn::Index::from(number);
        if let Some(array) = result.content.array() {
            let (make, take) = match (&result.content, array.image) {
                // SAFETY: `Run` hands the buffer out only once the run has succeeded.
                (Content::Array(_), _) => {
                    (quote!(result), quote!(unsafe { #recorder.take_result(#place) }))
                }
                (_, None) => {
                    (quote!(resident_result), quote!(#owner.buffer(&mut #recorder, #place)))
                }
                _ => (quote!(resident_result), quote!(#owner.image(&mut #recorder, #place))),
            };
            places.push(quote!(let #place = #recorder.#make();));
            passed.push(quote!(__g::Writes(#place)));
            collected.push(take);
            types.push(ty);
            fields.push(quote!(#field: #results.#index));
        } else {
            places.push(quote!(let mut #place = ::core::option::Option::None;));
            passed.push(quote!(__g::Outlet::Launch(&mut #place)));
            collected.push(quote!(#place));
            types.push(quote!(::core::option::Option<#ty>));
            fields.push(quote!(#field: #results.#index?));
        }
    }
    quote! {
        #[allow(unused_mut)]
        fn __start(&self, #is_awaited: bool, #parameters) -> ::gpu_graph::Result<::gpu_graph::Run<#output>> {
            self.graph.__graph.launch(
                #is_awaited,
                |mut #recorder, #built, #slices| {
                    #(#prepared)*
                    ::core::result::Result::Ok(async move {
                        #(#places)*
                        #name::__body(&mut #recorder, #built.site(), (#(#passed,)*)).await?;
                        ::core::result::Result::<(#(#types,)*), __g::Fault>::Ok((#(#collected,)*))
                    })
                },
                |#results, #profile| {
                    let #results: (#(#types,)*) = *#results.downcast().ok()?;
                    ::core::option::Option::Some(#output { #(#fields,)* #marker __profile: __Profiling::from_run(#profile)? })
                },
            )
        }
    }
}
