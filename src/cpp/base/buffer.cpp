#include "base/buffer.hpp"

#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace svmcore {
namespace {

constexpr std::align_val_t kCacheLine{64};

#if defined(__linux__) && !defined(__SANITIZE_ADDRESS__)
constexpr std::size_t kHugePage = std::size_t{2} << 20U;

std::size_t whole_huge_pages(std::size_t bytes) { return (bytes + kHugePage - 1) & -kHugePage; }

void* map_huge_pages(std::size_t bytes) {
  const std::size_t length = whole_huge_pages(bytes);
  void* mapped =
      mmap(nullptr, length + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(mapped) & (kHugePage - 1);
  char* aligned = static_cast<char*>(mapped) + lead;
  if (lead > 0) munmap(mapped, lead);
  munmap(aligned + length, kHugePage - lead);
  madvise(aligned, bytes, MADV_HUGEPAGE);
  return aligned;
}
#define SVMCORE_HUGE_PAGES
#endif

}  // namespace

void* allocate_aligned(std::size_t bytes) {
#ifdef SVMCORE_HUGE_PAGES
  if (bytes >= kHugePage) return map_huge_pages(bytes);
#endif
  return ::operator new(bytes, kCacheLine);
}

void release_aligned(void* memory, [[maybe_unused]] std::size_t bytes) noexcept {
#ifdef SVMCORE_HUGE_PAGES
  if (bytes >= kHugePage) {
    munmap(memory, whole_huge_pages(bytes));
    return;
  }
#endif
  ::operator delete(memory, kCacheLine);
}

}  // namespace svmcore
