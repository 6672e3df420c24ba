//! Takes a request back when its client goes away, which a check learns only by being dropped.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::Engine;
use crate::call::Subject;

/// It acts when its last clone is dropped. The transaction that opens the approval holds one, since the client may go
/// before the check hears of the commit.
#[derive(Clone, Default)]
pub struct Withdrawal(Option<Arc<Shared>>);

struct Shared {
    engine: Arc<Engine>,
    /// The last clone may be dropped on the store's thread.
    runtime: Handle,
    agent: String,
    session: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    approval_id: Option<String>,
    is_called_off: bool,
}

impl Withdrawal {
    /// It does nothing unless the call asked for it.
    pub fn of(engine: &Arc<Engine>, subject: &Subject) -> Self {
        Self(subject.call().filter(|call| call.withdraws_on_cancel).map(|call| {
            let (agent, session) = (call.caller.agent.clone(), call.caller.session.clone());
            Arc::new(Shared {
                engine: engine.clone(),
                runtime: Handle::current(),
                agent,
                session,
                state: Mutex::default(),
            })
        }))
    }

    pub fn set(&self, approval_id: Option<&str>) {
        if let Some(shared) = &self.0 {
            shared.state.lock().approval_id = approval_id.map(Into::into);
        }
    }

    pub fn call_off(self) {
        if let Some(shared) = &self.0 {
            shared.state.lock().is_called_off = true;
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let State { approval_id, is_called_off } = std::mem::take(self.state.get_mut());
        // A daemon that stops keeps its requests for its next start.
        if approval_id.is_some() && !is_called_off && !self.engine.stopping.is_cancelled() {
            let (engine, agent, session) = (self.engine.clone(), self.agent.clone(), self.session.clone());
            self.runtime.spawn(async move { engine.take_back(agent, session, approval_id).await });
        }
    }
}
