//! Submits a list one command at a time, for a device that cannot take it whole.

use std::ptr;

use index_vec::IndexVec;
use smallvec::SmallVec;

use super::operation::{BoundLaunch, Destination, Enqueue, Operation, Place, Sender, Table};
use super::{
    Action, Binding, CommandId, CommandList, Event, Kernel, Position, Refusal, Rows, Submission,
    Word,
};

pub fn replay(submission: Submission, device: &mut dyn Enqueue) -> Result<(), Refusal> {
    let Submission { list, memory, rows, queues, mut waits, stats, timings, optimizer } =
        submission;
    let mut sender = Sender { device, stats, timings };
    // On one queue, the order of the list is all that its edges need.
    let has_edges = queues.len() > 1;
    debug_assert!(rows.len() == 1 || !has_edges, "edges do not reach from row to row");
    let mut events = IndexVec::<CommandId, Option<Event>>::new();
    events.resize(if has_edges { list.commands.len() } else { 0 }, None);

    for number in 0..rows.len() {
        let row = rows.get(number);
        for (id, command) in list.commands.iter_enumerated() {
            let (mut queue, mut awaited) = (queues[0], SmallVec::<[&Event; 4]>::new());
            while let [(waiter, event), later @ ..] = waits
                && *waiter == id
            {
                awaited.push(event);
                waits = later;
            }
            if has_edges {
                queue = queues[command.branch.index()];
                awaited.extend(command.waits.iter().filter_map(|&other| events[other].as_ref()));
            }
            let (position, signals) =
                (Position { row: number, command: id }, has_edges && command.is_awaited);
            let to = Destination { position, queue, waits: &awaited, signals };
            let bound;
            let operation = match command.action {
                Action::Swap(a, b) => {
                    memory.swap(a, b);
                    None
                }
                Action::Launch(ref launch) if !launch.size.get(row).is_empty() => {
                    let (size, fused_stages) = (launch.size.get(row), launch.fused_stages);
                    let call = &launch.variants[size.variant];
                    let (kernel, arguments, last_argument) =
                        (&*call.kernel, &*call.arguments, &[][..]);
                    bound = BoundLaunch {
                        kernel,
                        size,
                        arguments,
                        memory,
                        row,
                        last_argument,
                        fused_stages,
                        is_brief: false,
                    };
                    if kernel.tuner.is_some() {
                        let next = || next_kernel(list, rows, position).filter(|_| !has_edges);
                        let event = optimizer.launch(&bound, &next, to, &mut sender)?;
                        drop(awaited);
                        if signals {
                            events[id] = event;
                        }
                        continue;
                    }
                    Some(Operation::Launch(&bound))
                }
                ref other => resolve(other, memory, row),
            };
            let marker = (signals || !awaited.is_empty()).then_some(Operation::Marker);
            let Some(operation) = operation.or(marker) else { continue };
            optimizer.release(queue, &mut sender)?;
            let event = sender.send(operation, position, to, false)?;
            drop(awaited);
            if signals {
                events[id] = event;
            }
        }
    }
    optimizer.release(queues[0], &mut sender)
}

/// The kernel of the next command that needs the device, in this row or the next.
#[inline]
fn next_kernel<'a>(list: &'a CommandList, rows: Rows, after: Position) -> Option<&'a Kernel> {
    let in_row = |row: usize, from: CommandId| {
        let mut actions = list.commands[from..].iter().map(|command| &command.action);
        Some((row, actions.find(|action| action.needs_device())?))
    };
    let next =
        in_row(after.row, after.command + 1).or_else(|| in_row(after.row + 1, CommandId::new(0)));
    match next? {
        (row, Action::Launch(launch)) if row < rows.len() => {
            Some(&launch.variants.get(launch.size.get(rows.get(row)).variant)?.kernel)
        }
        _ => None,
    }
}

/// For a transfer, a copy or a fill. `None` if there is nothing for the device to do.
#[inline(always)]
fn resolve<'a>(action: &'a Action, memory: &'a Table, row: &'a [Word]) -> Option<Operation<'a>> {
    let place = |binding: Binding, offset| Some(Place { memory: memory[binding]?, offset });
    let (operation, bytes) = match *action {
        Action::Nothing | Action::Swap(..) | Action::Launch(_) => return None,
        Action::Upload(to, cell) => {
            let (transfer, bytes) = (cell.get(row), cell.get(row).bytes);
            let to = place(to, transfer.offset)?;
            if to.memory.borrowed == Some(transfer.host) {
                return None;
            }
            let from = ptr::with_exposed_provenance(transfer.host);
            (Operation::Write { from, to, bytes }, bytes)
        }
        Action::Download(from, cell) => {
            let (transfer, bytes) = (cell.get(row), cell.get(row).bytes);
            let from = place(from, transfer.offset)?;
            if from.memory.borrowed == Some(transfer.host) {
                return Some(Operation::Publish { memory: from.memory, bytes });
            }
            let to = ptr::with_exposed_provenance_mut(transfer.host);
            (Operation::Read { from, to, bytes }, bytes)
        }
        Action::Copy(from, to, cell) => {
            let (copying, bytes) = (cell.get(row), cell.get(row).bytes);
            let (from, to) = (place(from, copying.from)?, place(to, copying.to)?);
            (Operation::Copy { from, to, bytes }, bytes)
        }
        Action::Fill(to, cell) => {
            let (filling, bytes) = (cell.get(row), cell.get(row).bytes);
            let element = cell.followed_by(filling.element_bytes).get(row);
            (Operation::Fill { to: place(to, filling.offset)?, bytes, element }, bytes)
        }
    };
    (bytes > 0).then_some(operation)
}
