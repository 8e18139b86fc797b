// Every subgroup operation, with some lanes inactive.
// model: 6.0
// run
#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_quad : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
#extension GL_KHR_shader_subgroup_vote : require
layout(local_size_x = 16) in;
layout(binding = 0) buffer Out { uvec4 words[16][16]; };

void main() {
    uint i = gl_LocalInvocationIndex, lane = gl_SubgroupInvocationID, u = i * 37u % 11u + 1u;
    int s = int(u) - 6;
    bool odd = (u & 1u) == 1u;
    words[i][0] = uvec4(lane, gl_SubgroupSize, gl_SubgroupID, gl_NumSubgroups);
    words[i][1] = uvec4(gl_SubgroupEqMask.x, gl_SubgroupGeMask.x, gl_SubgroupGtMask.x, gl_SubgroupLeMask.x + gl_SubgroupLtMask.y);
    uint up = subgroupShuffleUp(u, 1u), down = subgroupShuffleDown(u, 2u);
    words[i][2] = uvec4(subgroupShuffle(u, lane ^ 3u), subgroupShuffleXor(odd, 1u), lane > 0u ? up : 0u, lane < 2u ? down : 0u);
    words[i][3] = uvec4(subgroupQuadBroadcast(u, 2u), subgroupQuadSwapHorizontal(u), subgroupQuadSwapVertical(odd), subgroupQuadSwapDiagonal(float(u)));
    words[i][4] = uvec4(subgroupClusteredAdd(u, 4u), subgroupClusteredMin(s, 2u), subgroupClusteredOr(odd, 2u), subgroupBroadcast(u, 1u));
    if (i % 5u != 0u) {
        uvec4 ballot = subgroupBallot(odd || i % 4u == 1u);
        words[i][5] = uvec4(subgroupBallotBitCount(ballot), subgroupBallotInclusiveBitCount(ballot), subgroupBallotExclusiveBitCount(ballot), ballot.x);
        words[i][6] = uvec4(subgroupBallotFindLSB(ballot), subgroupBallotFindMSB(ballot), subgroupInverseBallot(ballot), subgroupBallotBitExtract(ballot, 2u));
        words[i][7] = uvec4(subgroupElect(), subgroupAll(odd), subgroupAny(odd), subgroupAllEqual(uvec2(i / 64u, u / 11u)));
        words[i][8] = uvec4(subgroupAdd(u), subgroupMul(u), subgroupMin(s), subgroupMax(u));
        words[i][9] = uvec4(subgroupAnd(u), subgroupOr(u), subgroupXor(u), subgroupBroadcastFirst(u));
        words[i][10] = uvec4(subgroupInclusiveAdd(float(u)), subgroupExclusiveMul(u), subgroupExclusiveMax(s), subgroupInclusiveMin(u));
        words[i][11] = uvec4(subgroupExclusiveAnd(u), subgroupInclusiveXor(u), subgroupMax(float(u)), subgroupAllEqual(odd));
        words[i][12] = uvec4(subgroupAnd(odd), subgroupXor(odd), subgroupExclusiveOr(odd), subgroupInclusiveAnd(odd));
        words[i][13] = uvec4(subgroupBallotExclusiveBitCount(uvec4(0x5au)), subgroupBroadcastFirst(odd), subgroupAllEqual(float(u)), subgroupBroadcastFirst(float(u)));
    }
    // The lanes that leave on one trip add up apart from those that leave on another.
    for (uint trip = 0u;; trip++) {
        if (trip == u % 3u) {
            words[i][14] = uvec4(subgroupAdd(u));
            break;
        }
    }
}
