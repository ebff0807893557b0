//! The gRPC face of dream-cycle.

use std::sync::Arc;

use daybeat_proto::v1::{dream_cycle_server::DreamCycle, *};
use daybeat_runtime::{Caller, Result};
use tonic::{Request, Response};

use crate::Core;

pub struct Service(pub Arc<Core>);

#[deny(clippy::missing_trait_methods)]
#[async_trait::async_trait]
impl DreamCycle for Service {
    async fn get_mind(&self, request: Request<ById>) -> Result<Response<Mind>> {
        let (caller, message) = Caller::of(request)?;
        self.0.show_mind(&caller, &message.id).await.map(Response::new)
    }

    async fn start_dream(&self, request: Request<ById>) -> Result<Response<Mind>> {
        let (caller, message) = Caller::of(request)?;
        self.0.dream_now(&caller, &message.id).await.map(Response::new)
    }

    async fn list_memories(&self, request: Request<MemoryPage>) -> Result<Response<Memories>> {
        let (caller, message) = Caller::of(request)?;
        self.0.page_of_memories(&caller, message).await.map(Response::new)
    }

    async fn add_memory(&self, request: Request<Memory>) -> Result<Response<Memory>> {
        let (caller, message) = Caller::of(request)?;
        self.0.new_memory(&caller, message).await.map(Response::new)
    }

    async fn correct_memory(&self, request: Request<MemoryText>) -> Result<Response<Memory>> {
        let (caller, message) = Caller::of(request)?;
        self.0.correct(&caller, message).await.map(Response::new)
    }

    async fn delete_memory(&self, request: Request<MemoryId>) -> Result<Response<Nothing>> {
        let (caller, message) = Caller::of(request)?;
        self.0.remove_memory(&caller, message).await.map(|()| Response::new(Nothing {}))
    }

    async fn answer_question(&self, request: Request<MemoryText>) -> Result<Response<Memory>> {
        let (caller, message) = Caller::of(request)?;
        self.0.answer(&caller, message).await.map(Response::new)
    }

    async fn export_memory(&self, request: Request<ById>) -> Result<Response<MemoryFiles>> {
        let (caller, message) = Caller::of(request)?;
        self.0.memory_files(&caller, &message.id).await.map(Response::new)
    }

    async fn list_diaries(&self, request: Request<AgentPage>) -> Result<Response<Diaries>> {
        let (caller, message) = Caller::of(request)?;
        self.0.page_of_diaries(&caller, message).await.map(Response::new)
    }

    async fn get_diary(&self, request: Request<DiaryId>) -> Result<Response<Diary>> {
        let (caller, message) = Caller::of(request)?;
        self.0.show_diary(&caller, message).await.map(Response::new)
    }

    async fn delete_diary(&self, request: Request<DiaryId>) -> Result<Response<Nothing>> {
        let (caller, message) = Caller::of(request)?;
        self.0.remove_diary(&caller, message).await.map(|()| Response::new(Nothing {}))
    }

    async fn answer_offer(&self, request: Request<OfferAnswer>) -> Result<Response<Habit>> {
        let (caller, message) = Caller::of(request)?;
        self.0.decide_offer(&caller, message).await.map(Response::new)
    }

    async fn propose(&self, request: Request<Proposal>) -> Result<Response<Proposal>> {
        let (caller, message) = Caller::of(request)?;
        self.0.new_proposal(&caller, message).await.map(Response::new)
    }

    async fn list_proposals(&self, request: Request<ProposalPage>) -> Result<Response<Proposals>> {
        let (caller, message) = Caller::of(request)?;
        self.0.page_of_proposals(&caller, message).await.map(Response::new)
    }

    async fn answer_proposal(
        &self,
        request: Request<ProposalAnswer>,
    ) -> Result<Response<Proposal>> {
        let (caller, message) = Caller::of(request)?;
        self.0.decide_proposal(&caller, message).await.map(Response::new)
    }

    async fn export_share(&self, request: Request<PersonalPage>) -> Result<Response<PersonalData>> {
        let (caller, page) = Caller::of(request)?;
        caller.require_service()?;
        self.0.export(&page).await.map(Response::new)
    }

    async fn erase_share(&self, request: Request<PersonalPage>) -> Result<Response<Erasure>> {
        let (caller, page) = Caller::of(request)?;
        caller.require_service()?;
        self.0.erase(&page.id).await.map(Response::new)
    }
}
