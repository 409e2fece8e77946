//! What the code of a stage does with the variables around it.

use std::collections::BTreeMap;

use proc_macro2::TokenTree;
use syn::visit::{self, Visit};
use syn::{Arm, Block, Expr, ExprReturn, Ident, Item, Local, Macro, Pat};

use crate::tokens::{as_name, assigns, bare, bindings, identity, leaves, mentions, name_of};

#[derive(Default)]
pub struct Captures<'a> {
    /// The names that it may use without declaring them, each with its first plain use.
    pub used: BTreeMap<String, Option<&'a Ident>>,
    /// Where it assigns to one of them or to a part of one, or borrows that mutably.
    pub changed: Vec<&'a Ident>,
    /// A `return` from the stage with no value.
    pub bare_return: Option<&'a ExprReturn>,
    declared: Vec<&'a Ident>,
    closures: usize,
}

impl<'a> Captures<'a> {
    pub fn of(code: &'a Block) -> Self {
        let mut captures = Self::default();
        captures.visit_block(code);
        captures
    }

    fn is_declared(&self, name: &Ident) -> bool {
        self.declared.iter().any(|&own| own == name && identity(own) == identity(name))
    }

    fn declare(&mut self, pattern: &'a Pat) {
        self.declared.extend(bindings(pattern).into_iter().map(|(name, _)| name));
    }

    fn scoped(&mut self, walk: impl FnOnce(&mut Self)) {
        let outer = self.declared.len();
        walk(self);
        self.declared.truncate(outer);
    }

    /// For code that a `return` leaves without leaving the stage.
    fn apart(&mut self, walk: impl FnOnce(&mut Self)) {
        self.closures += 1;
        self.scoped(walk);
        self.closures -= 1;
    }

    fn note_change(&mut self, place: &'a Expr) {
        match bare(place) {
            Expr::Index(element) => self.note_change(&element.expr),
            Expr::Field(field) => self.note_change(&field.base),
            whole => self.changed.extend(as_name(whole).filter(|name| !self.is_declared(name))),
        }
    }
}

impl<'a> Visit<'a> for Captures<'a> {
    fn visit_block(&mut self, block: &'a Block) {
        self.scoped(|this| visit::visit_block(this, block));
    }

    fn visit_local(&mut self, local: &'a Local) {
        local.init.iter().for_each(|init| self.visit_local_init(init));
        self.declare(&local.pat);
    }

    fn visit_arm(&mut self, arm: &'a Arm) {
        self.scoped(|this| {
            this.declare(&arm.pat);
            visit::visit_arm(this, arm);
        });
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        if let Some(name) = as_name(expr).filter(|name| !self.is_declared(name)) {
            self.used.entry(name_of(name)).or_default().get_or_insert(name);
        }
        match expr {
            Expr::Assign(assignment) => self.note_change(&assignment.left),
            Expr::Binary(binary) if assigns(binary.op) => self.note_change(&binary.left),
            Expr::Reference(borrow) if borrow.mutability.is_some() => {
                self.note_change(&borrow.expr)
            }
            Expr::Return(early) if early.expr.is_none() && self.closures == 0 => {
                self.bare_return.get_or_insert(early);
            }
            _ => {}
        }
        match expr {
            Expr::Let(test) => {
                self.visit_expr(&test.expr);
                self.declare(&test.pat);
            }
            Expr::If(choice) => {
                self.scoped(|this| {
                    this.visit_expr(&choice.cond);
                    this.visit_block(&choice.then_branch);
                });
                choice.else_branch.iter().for_each(|(_, otherwise)| self.visit_expr(otherwise));
            }
            Expr::ForLoop(each) => self.scoped(|this| {
                this.visit_expr(&each.expr);
                this.declare(&each.pat);
                this.visit_block(&each.body);
            }),
            Expr::Closure(closure) => self.apart(|this| {
                closure.inputs.iter().for_each(|input| this.declare(input));
                this.visit_expr(&closure.body);
            }),
            Expr::Async(future) => self.apart(|this| this.visit_block(&future.block)),
            Expr::While(_) => self.scoped(|this| visit::visit_expr(this, expr)),
            _ => visit::visit_expr(self, expr),
        }
    }

    fn visit_macro(&mut self, call: &'a Macro) {
        for leaf in leaves(call.tokens.clone()) {
            let is_own = |name: &String| match &leaf {
                TokenTree::Ident(ident) => self.is_declared(ident),
                _ => self.declared.iter().any(|own| name_of(own) == *name),
            };
            for name in mentions(&leaf).filter(|name| !is_own(name)).collect::<Vec<_>>() {
                self.used.entry(name).or_default();
            }
        }
    }

    /// Only a macro's definition can see variables.
    fn visit_item(&mut self, item: &'a Item) {
        if let Item::Macro(definition) = item {
            self.visit_macro(&definition.mac);
        }
    }
}
