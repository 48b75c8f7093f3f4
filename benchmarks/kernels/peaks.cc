// Each peak is one instruction, repeated on twelve registers so that none waits for another. They
// are written in assembly because a compiler would remove work whose result nobody reads.
#include <memory>

#include "base/matrix.h"
#include "jobs.h"

#ifdef __aarch64__
#define PILUM_REGISTERS(name) name(v)
#else
#define PILUM_REGISTERS(name) name(xmm)
#endif
#define PILUM_FOURTEEN(r)                                                                  \
#r "0", #r "1", #r "2", #r "3", #r "4", #r "5", #r "6", #r "7", #r "8", #r "9", #r "10", \
      #r "11", #r "12", #r "13"

// A function that runs `instruction` twelve times, with \n from 0 to 11, for every twelve
// registers' worth of bytes. The instruction may name the address of those as %0. The fourteen
// registers start at zero, since some other values are slow to multiply.
#define PILUM_LOOP(clear, instruction, finish)                                           \
  [](const uint8_t* at, const uint8_t* end, size_t step) {                               \
    asm volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13\n" clear                        \
                 "\n.endr\n"                                                             \
                 "1:\n.irp n,0,1,2,3,4,5,6,7,8,9,10,11\n" instruction "\n.endr\n" finish \
                 : "+&r"(at)                                                             \
                 : "r"(end), "r"(step)                                                   \
                 : "memory", "cc", PILUM_REGISTERS(PILUM_FOURTEEN));                     \
  }
#define PILUM_X86(instruction)                                \
  PILUM_LOOP("vpxor %%xmm\\n,%%xmm\\n,%%xmm\\n", instruction, \
             "add %2,%0\ncmp %1,%0\njb 1b\nvzeroupper")
#define PILUM_ARM(instruction) \
  PILUM_LOOP("movi v\\n\\().16b,0", instruction, "add %0,%0,%2\ncmp %0,%1\nb.lo 1b")

namespace pilum::benchmarks {
namespace {

using Loop = void (*)(const uint8_t* at, const uint8_t* end, size_t step);

struct Loops {
  std::string_view instruction_set;
  size_t register_bytes;
  size_t integer_product_bytes;  // of each operand, in one instruction
  Loop floats, words, bytes, lookups, loads;
};

const std::vector<Loops> kLoops = {
#ifdef __x86_64__
    {"avx2", 32, 32, PILUM_X86("vfmadd231ps %%ymm12,%%ymm13,%%ymm\\n"),
     PILUM_X86("vpmaddwd %%ymm12,%%ymm13,%%ymm\\n"),
     PILUM_X86("vpmaddubsw %%ymm12,%%ymm13,%%ymm\\n"),
     PILUM_X86("vpshufb %%ymm12,%%ymm13,%%ymm\\n"), PILUM_X86("vmovdqu 32*\\n(%0),%%ymm\\n")},
    {"avx512", 64, 64, PILUM_X86("vfmadd231ps %%zmm12,%%zmm13,%%zmm\\n"),
     PILUM_X86("vpdpwssd %%zmm12,%%zmm13,%%zmm\\n"), PILUM_X86("vpdpbusd %%zmm12,%%zmm13,%%zmm\\n"),
     PILUM_X86("vpermb %%zmm12,%%zmm13,%%zmm\\n"), PILUM_X86("vmovdqu64 64*\\n(%0),%%zmm\\n")},
#elif defined(__aarch64__)
    {"neon", 16, 8, PILUM_ARM("fmla v\\n\\().4s,v12.4s,v13.4s"),
     PILUM_ARM("smlal v\\n\\().4s,v12.4h,v13.4h"), PILUM_ARM("smlal v\\n\\().8h,v12.8b,v13.8b"),
     PILUM_ARM("tbl v\\n\\().16b,{v12.16b},v13.16b"), PILUM_ARM("ldr q\\n,[%0,16*\\n]")},
#endif
};

// Runs over `size` bytes; one instruction does `each` of the resource.
Job Peak(const char* name, Resource resource, Loop loop, size_t register_bytes, size_t each,
         size_t size) {
  const size_t step = 12 * register_bytes;
  const auto bytes = std::make_shared<Buffer<uint8_t>>(size - size % step, 1);
  const size_t instructions = bytes->size() / register_bytes;
  return {name, resource, static_cast<double>(instructions * each),
          [=] { loop(bytes->data(), bytes->data() + bytes->size(), step); }};
}

}  // namespace

std::vector<Job> PeakJobs(std::string_view instruction_set) {
  constexpr size_t kInCache = 24 << 10;
  constexpr size_t kLong = 1 << 20;  // for loops that read none of it
  for (const Loops& loops : kLoops) {
    if (loops.instruction_set != instruction_set) continue;
    const size_t width = loops.register_bytes;
    const size_t operand = loops.integer_product_bytes;
    return {Peak("float32 products", kFloatProducts, loops.floats, width, width / 4, kLong),
            Peak("int16 products", kWordProducts, loops.words, width, operand / 2, kLong),
            Peak("int8 products", kByteProducts, loops.bytes, width, operand, kLong),
            Peak("byte look-ups", kLookups, loops.lookups, width, width, kLong),
            Peak("bytes from L1", kCacheBytes, loops.loads, width, width, kInCache),
            Peak("bytes from memory", kMemoryBytes, loops.loads, width, width, kBeyondCaches)};
  }
  return {};
}

}  // namespace pilum::benchmarks
